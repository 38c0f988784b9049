"""The evaluator `json_fields`, which gives a JSON answer credit for each field that is right."""

from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints

from evals.evaluators.base import Evaluator, NoVerdict, Sample, Threshold, Unfit, Verdict
from evals.evaluators.fields.comparison import ABSENT, EVERY_FIELD, Comparer, Mistake, Position, Tally
from evals.evaluators.fields.rules import KNOWN_RULES, Rule, ValueRule, read_rule
from evals.evaluators.parts import answer_part, expected_part
from evals.evaluators.verdicts import FieldScores, scored_verdict
from orchestrator.schemas import Name
from orchestrator.text.jsonmatch import quote, quote_both

MOST_RULES = 200
WHOLE_ANSWER = "(the answer)"  # the name of a field that is inside no object, such as an entry of a list of texts


def _field_name(name: str) -> str:
    if name != EVERY_FIELD and (EVERY_FIELD in name.split(".") or "[]" in name or "[*]" in name):
        raise ValueError("Name a field of a list's entries without a place, as in lines.amount")
    return name


def _readable_rule(text: str) -> str:
    read_rule(text)
    return text


FieldName = Annotated[Name, AfterValidator(_field_name)]
RuleText = Annotated[str, StringConstraints(max_length=300), AfterValidator(_readable_rule)]


class JsonFields(Evaluator):
    """Scores the share of fields that are as in the expected output. Invented fields and lines count against it."""

    type: Literal["json_fields"]
    label = "Fields, with partial credit"
    fields: Annotated[dict[FieldName, RuleText], Field(max_length=MOST_RULES)] | None = Field(
        None,
        title="Rules",
        description=(
            f"A rule for each field, such as lines.amount: number 0.01. The rules are {KNOWN_RULES}. "
            "Other fields must be exact."
        ),
    )
    threshold: Threshold = Field(1, validate_default=True, description="The lowest score that passes. Default 1.")
    field: Name | None = Field(None, description="Judge only this part of the answer, such as invoice.")

    @property
    def needs_expected(self) -> bool:
        return True

    def judge(self, sample: Sample) -> Verdict:
        expected = self._expected(sample.expected)
        comparer = Comparer(self._rules)
        position = comparer.position_of(self.field)
        names = self.expected_fields(sample.expected)
        if not names:
            raise NoVerdict.grouped_by_reason("The expected output has no field that is not ignored.")
        try:
            found = answer_part(sample.answer, self.field)
        except Unfit as unfit:
            nothing_right = FieldScores(dict.fromkeys(names, Fraction(0)), invents_nothing=False)
            return scored_verdict(False, str(unfit), Fraction(0), group=unfit.group, fields=nothing_right)
        tally = comparer.compare(found, expected, position)
        score = Fraction(tally.right.total(), tally.expected.total() + tally.invented.total())
        group = _group(tally.first_mistakes[0]) if tally.first_mistakes else None
        return scored_verdict(score >= self.threshold, _reason(tally), score, group=group, fields=_scores(tally))

    def expected_fields(self, expected_output: Any) -> list[str]:
        """The names of the fields that a case is scored on. Raises NoVerdict if its expected output cannot be used."""
        comparer = Comparer(self._rules)
        names = comparer.field_names(self._expected(expected_output), comparer.position_of(self.field))
        return [name or WHOLE_ANSWER for name in dict.fromkeys(names)]

    @property
    def named_fields(self) -> list[str]:
        """The fields that the rules score or use as keys. One that is only ignored need not be expected."""
        names = []
        for name, rule in self._rules.items():
            is_only_ignored = rule.lists is None and rule.values is not None and rule.values.name == "ignore"
            if name != EVERY_FIELD and not is_only_ignored:
                names.append(name)
            if rule.lists and rule.lists.key:
                names.append(rule.lists.key if name == EVERY_FIELD else f"{name}.{rule.lists.key}")
        return names

    def absent_from(self, expected_output: Any, names: list[str]) -> list[str]:
        """Those of these fields that the expected output lacks. Raises NoVerdict if it cannot be used."""
        position = Comparer(self._rules).position_of(self.field)._replace(values=ValueRule())
        present = set(Comparer({}).field_names(self._expected(expected_output), position))
        return [name for name in names if not any(f"{field}.".startswith(f"{name}.") for field in present)]

    def _expected(self, expected_output: Any) -> Any:
        expected = expected_part(expected_output, self.field, is_required=False)
        if not isinstance(expected, dict | list):
            raise NoVerdict.grouped_by_reason("The expected output is not a JSON object or array.")
        return expected

    @cached_property
    def _rules(self) -> dict[str, Rule]:
        return {name: read_rule(text) for name, text in (self.fields or {}).items()}


def _scores(tally: Tally) -> FieldScores:
    by_name = {
        name or WHOLE_ANSWER: Fraction(tally.right[name], expected + tally.invented[name])
        for name, expected in tally.expected.items()
    }
    return FieldScores(by_name, invents_nothing=not tally.invented)


def _reason(tally: Tally) -> str:
    invented = f", and {tally.invented.total():,} invented" if tally.invented else ""
    sentences = [f"Fields: {tally.right.total():,} of {tally.expected.total():,} right{invented}."]
    sentences += map(_described, tally.first_mistakes)
    unlisted = tally.mistakes - len(tally.first_mistakes)
    if unlisted:
        sentences.append(f"Further mistakes: {unlisted:,}.")
    return " ".join(sentences)


def _described(mistake: Mistake) -> str:
    path = mistake.position.path or "The answer"
    if mistake.found is ABSENT:
        return f"{path} is missing: {quote(mistake.expected)}."
    if mistake.expected is ABSENT:
        return f"{path} is invented: {quote(mistake.found)}."
    found, expected = quote_both(mistake.found, mistake.expected)
    return f"{path} is {found}, not {expected}."


def _group(mistake: Mistake) -> str:
    """The mistake without its values, by which similar failures are counted."""
    name = _name_in_a_group(mistake.position)
    if mistake.found is ABSENT:
        return f"The answer lacks {name}."
    if mistake.expected is ABSENT:
        return f"The answer invents {name}."
    return f"The answer gets {name} wrong."


def _name_in_a_group(position: Position) -> str:
    is_an_entry = position.path != position.name and position.path.rpartition(".")[2].isdecimal()
    if is_an_entry:
        return f"an entry of {position.name}" if position.name else "an entry"
    return position.name or "its structure"
