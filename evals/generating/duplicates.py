"""Finds near-duplicates: cases in which every input is almost the same."""

from collections.abc import Iterable

from rapidfuzz import fuzz, process, utils

from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.unicode import normalize

LEAST_SIMILARITY = 90  # of 100
LONGEST_COMPARED = 2000  # characters of one input


class KnownInputs:
    """Compares without regard to case, punctuation and the order of words."""

    def __init__(self, names: Iterable[str], known: Iterable[JSONObject]) -> None:
        self._texts: dict[str, list[str]] = {name: [] for name in names}
        for inputs in known:
            self.add(inputs)

    def add(self, inputs: JSONObject) -> None:
        for name, texts in self._texts.items():
            texts.append(_comparable(inputs.get(name)))

    def has_one_like(self, inputs: JSONObject) -> bool:
        # Input by input, or a long input that all cases share would make them all look alike.
        alike = []
        for name, texts in self._texts.items():
            found = process.extract(
                _comparable(inputs[name]), texts, scorer=fuzz.ratio, score_cutoff=LEAST_SIMILARITY, limit=None
            )
            alike.append({index for _, _, index in found})
        return bool(set.intersection(*alike))


def _comparable(value: object) -> str:
    text = normalize("NFKC", jsontext.as_text(value)[:LONGEST_COMPARED])
    words = utils.default_process(text).split()
    return " ".join(sorted(words)) or text
