"""Limits the content that is read from one imported file.

The size of the file is no such limit. YAML's aliases, a workbook's shared texts and a promptfoo config's defaults each
repeat content at no cost, and two bytes of JSON can take a hundred in memory.
"""

from dataclasses import dataclass
from typing import Any

from orchestrator.errors import TooLarge
from orchestrator.text import jsontext
from orchestrator.text.jsontext import MAX_CONTAINERS, MAX_VALUES

MAX_CHARACTERS = 100_000_000


class TooMuchContent(TooLarge):
    def __init__(self) -> None:
        super().__init__(
            f"One file or request may hold {MAX_CONTAINERS:,} objects and lists, {MAX_VALUES:,} values and "
            f"{MAX_CHARACTERS // 10**6} MB of text, with all that it repeats written out. Split it into several."
        )


@dataclass(slots=True)
class ContentSize:
    """The size of what has been read so far. Adding to it raises TooMuchContent past a limit."""

    containers: int = 0  # objects and lists
    values: int = 0
    characters: int = 0

    def add(self, containers: int = 0, values: int = 0, characters: int = 0) -> None:
        self.containers += containers
        self.values += values
        self.characters += characters
        if self.containers > MAX_CONTAINERS or self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            raise TooMuchContent

    def add_value(self, value: Any) -> None:
        """Adds a JSON value. A part that it holds in several places counts for each."""
        if isinstance(value, dict):
            self.add(containers=1, values=len(value), characters=sum(map(len, value)))
            for part in value.values():
                self.add_value(part)
        elif isinstance(value, list):
            self.add(containers=1, values=len(value))
            for part in value:
                self.add_value(part)
        elif isinstance(value, str):
            self.add(characters=len(value))

    def add_json_text(self, text: str) -> None:
        """Adds the values that the text would give if it were read as JSON."""
        for containers, values in jsontext.count_values(text):
            self.add(containers, values)
