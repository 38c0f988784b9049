"""Finds, checks and fills in `{{ name }}` placeholders. An inserted value is never read as a template itself."""

import re
from collections.abc import Callable
from typing import Any

from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

# A name has no quotes or colons, so that JSON written in a prompt is left alone.
_NAME = r"""\{\{(?P<name>[^{}"':\n]{1,200})\}\}"""
# An escape, such as `{{ "{{slot}}" }}`, stands for the text between its quotes.
_LITERAL = r"""\{\{ *"(?P<literal>\{[{%][^"\n]{0,200})" *\}\}"""
PLACEHOLDER = re.compile(_NAME)
_LITERAL_OR_NAME = re.compile(f"{_LITERAL}|{_NAME}")
# Syntax of other template languages, which Setpoint refuses: filters, calls, defaults, blocks and partials.
_FOREIGN = (
    r"\{\{ *[\w.]+ *(?:\||\(|\[|\?\?| (?:or|if) )[^{}\n]{0,200}\}\}"
    # Whatever else starts with a word, but is no name. An object in JavaScript, as in {{color: "red"}}, is left alone.
    r"""|\{\{(?![^{}"':\n]{1,200}\}\})\s*(?![\w$-]{1,200} *:[ "'\d\[{])[\w$][^\n]{0,200}?(?:\n\s*)?\}\}"""
    r"""|\{\{ *(?:"[^"\n]{0,200}"|'[^'\n]{0,200}') *(?:[|~+]|if )[^\n]{0,200}?\}\}"""
    r"|\{\{[#/>^!&-][^{}\n]{0,200}\}\}"
    r"|\{\{\{ *[\w.]+ *\}\}\}"
    r"|\{%-? *(?:if|for|set|raw|include|macro)\b[^\n]{0,200}?%\}"
)
_LITERAL_OR_FOREIGN = re.compile(f"{_LITERAL}|(?P<foreign>{_FOREIGN})")
HOW_TO_ESCAPE = 'To keep braces as they are, write {{ "{{name}}" }}'
MOST_INSERTED_CHARACTERS = 64 * 2**20


class FilledTooLong(Exception):
    def __init__(self) -> None:
        super().__init__(f"The placeholders would insert more than {MOST_INSERTED_CHARACTERS // 2**20} MiB.")


class InsertedSize:
    """Adds up what goes into one template, which may name a large input thousands of times."""

    def __init__(self) -> None:
        self._characters = 0

    def counted(self, value: Any) -> Any:
        """Returns the value. Raises FilledTooLong once too much has been inserted."""
        self._characters += len(value if isinstance(value, str) else jsontext.dumps(value, allow_nan=True))
        if self._characters > MOST_INSERTED_CHARACTERS:
            raise FilledTooLong
        return value


def find_input(inputs: JSONObject, name: str) -> Any:
    """Returns the input at the dotted path `name`, which may start with `inputs.`. Raises LookupError."""
    try:
        return jsontext.follow(inputs, name)
    except LookupError:
        return jsontext.follow({"inputs": inputs}, name)


def fill(template: str, text_for: Callable[[str], str], literal: Callable[[str], str] = str) -> str:
    """Replaces each placeholder with `text_for(name)`, and each escape with `literal(text)`."""

    def replacement(match: re.Match[str]) -> str:
        if match["literal"]:
            return literal(match["literal"])
        return text_for(match["name"].strip())

    return _LITERAL_OR_NAME.sub(replacement, template)


def only_name(template: Any) -> str | None:
    """Returns the placeholder's name, if the template is one placeholder and nothing else."""
    match = PLACEHOLDER.fullmatch(template) if isinstance(template, str) else None
    return match["name"].strip() if match else None


def input_names(template: Any) -> list[str]:
    """Returns the placeholders' names in a text, or in the texts of a JSON template, each name once."""
    names = []
    for text in jsontext.strings_in(template):
        for match in _LITERAL_OR_NAME.finditer(text):
            if match["name"]:
                names.append(match["name"].strip())
    return list(dict.fromkeys(names))


def has_braces(value: Any) -> bool:
    texts = [*jsontext.strings_in(value), *jsontext.keys_in(value)]
    return any("{{" in text or "{%" in text for text in texts)


def check_template(template: Any) -> None:
    """Raises ValueError for text that looks like a placeholder and would not be filled in."""
    for text in jsontext.strings_in(template):
        for match in _LITERAL_OR_FOREIGN.finditer(text):
            if match["foreign"]:
                raise ValueError(
                    f"{match['foreign']} is not supported. A placeholder is only a name, such as {{{{ question }}}} "
                    f"or {{{{ lines.0.amount }}}}. {HOW_TO_ESCAPE}"
                )
    refuse_placeholders(list(jsontext.keys_in(template)), "in a key")


def refuse_placeholders(value: Any, where: str = "here") -> None:
    """Raises ValueError if a setting that is not a template holds a placeholder."""
    names = input_names(value)
    if names:
        raise ValueError(f"{{{{ {names[0]} }}}} would not be filled in {where}")


def check_fixed_text(text: str) -> None:
    """Raises ValueError if a text that is the same for all inputs holds a placeholder."""
    check_template(text)
    refuse_placeholders(text, f"here. Put it in the prompt. {HOW_TO_ESCAPE}")


def fixed_text(text: str) -> str:
    """Returns the text with its escapes undone. A placeholder, which only an earlier release can have stored, stays."""
    return _LITERAL_OR_NAME.sub(lambda match: match["literal"] or match[0], text)
