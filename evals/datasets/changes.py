"""Compares a dataset's draft or version with the version before it, and finds warnings about a draft.

A dataset's `newest` is its latest published version. Its scoring is the columns that `SCORING` names: the scoring type,
the mode with its settings, and the evaluators. A case's digest is a hash of everything but its position.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from django.db.models import BooleanField, Count, ExpressionWrapper, Min, Q

from evals.datasets.actions import SCORING
from evals.datasets.models import Dataset, DatasetVersion
from evals.datasets.simulation import SimulationSettings
from evals.datasets.unused_rules import warnings_about_unused_rules
from evals.evaluators.base import Evaluator
from orchestrator.text import jsontext

Snapshot = Dataset | DatasetVersion  # a Dataset stands for its draft


@dataclass(frozen=True)
class Difference:
    field: str
    before: Any
    after: Any

    @property
    def is_short(self) -> bool:
        """Whether both values are short single words, which fit on a line."""
        return all(re.fullmatch(r"\S{0,40}", jsontext.as_text(value)) for value in (self.before, self.after))


class CaseDifferences(TypedDict):
    name: str
    change: str
    differences: list[Difference]


@dataclass(frozen=True)
class Changes:
    before: DatasetVersion | None
    after: Snapshot
    cases: list[tuple[str, str]]  # "changed", "removed" or "added", and the case's name
    reordered: bool
    scoring: list[Difference]

    @property
    def summary(self) -> dict[str, int | bool]:
        counts = Counter(kind for kind, _ in self.cases)
        return {
            "added": counts["added"],
            "changed": counts["changed"],
            "removed": counts["removed"],
            "reordered": self.reordered,
            "scoringChanged": bool(self.scoring),
        }

    def moves_a_gate(self, dataset: Dataset) -> bool:
        """Whether the dataset is a publish gate, and these changes could make it easier to pass."""
        only_adds = not self.reordered and not self.scoring and all(kind == "added" for kind, _ in self.cases)
        return not only_adds and dataset.gates.exists()

    def describe(self, cases: list[tuple[str, str]]) -> list[CaseDifferences]:
        """The fields that differ in each of the given cases, which are taken from `self.cases`."""
        names = [name for _, name in cases]
        old = _contents(self.before, names)
        new = _contents(self.after, names)
        return [
            {"name": name, "change": kind, "differences": differences(old.get(name, {}), new.get(name, {}))}
            for kind, name in cases
        ]


@dataclass(frozen=True)
class Review:
    """What is shown to someone who is about to publish a draft. It has nothing to do with the review queue."""

    warnings: list[str]
    judge_models: list[str]


def changes_of(after: Snapshot) -> Changes:
    if isinstance(after, Dataset):
        before = after.newest
    else:
        before = after.dataset.versions.filter(version=after.version - 1).first()
    old = _digests(before)
    new = _digests(after)
    cases = [("changed", name) for name in new if name in old and old[name] != new[name]]
    cases += [("removed", name) for name in old if name not in new]
    cases += [("added", name) for name in new if name not in old]
    reordered = [name for name in old if name in new] != [name for name in new if name in old]
    scoring = differences(_scoring(before), _scoring(after)) if before else []
    return Changes(before, after, cases, reordered, scoring)


def review_draft(dataset: Dataset) -> Review:
    """Finds the warnings to show on publishing the draft, and the models that it names as judges or as users.

    Cases that have the same evaluators, and all have or all lack an expected output, are checked together.
    """
    has_expected = ExpressionWrapper(Q(expected__isnull=False), BooleanField())
    groups = dataset.cases.values("evaluators", has_expected=has_expected)
    counts: Counter[str] = Counter()  # of cases, by warning
    examples: dict[str, str] = {}
    judge_models = set()
    plan = dataset.plan
    for group in groups.annotate(cases=Count("id"), example=Min("name")):
        evaluators = plan.for_case(group["evaluators"], group["has_expected"])
        judge_models |= {evaluator.model_to_ask.name for evaluator in evaluators if evaluator.model_to_ask}
        warning = _warning(evaluators, group["has_expected"])
        if warning:
            counts[warning] += group["cases"]
            examples.setdefault(warning, group["example"])
    simulated = dataset.cases.filter(simulate__isnull=False).values_list("simulate", flat=True)
    judge_models |= {SimulationSettings.stored(simulate).model_name for simulate in simulated.iterator()}
    warnings = []
    for warning, count in sorted(counts.items(), reverse=True):
        example = examples[warning]
        cases = f"{count:,} cases, such as {example}" if count > 1 else f"the case {example}"
        warnings.append(warning.format(cases))
    warnings += warnings_about_unused_rules(dataset)
    return Review(warnings, sorted(judge_models))


def _warning(evaluators: list[Evaluator], has_expected: bool) -> str | None:
    """The warning for cases with these evaluators, or None. It has `{}` where the cases are to be named."""
    # An evaluator needs the expected output if it can give no verdict without one, and reads it if it uses one at all.
    deciding = [evaluator for evaluator in evaluators if not evaluator.is_tracked_only]
    if not deciding or (not has_expected and any(evaluator.needs_expected for evaluator in deciding)):
        return "Nothing can grade {}: an expected output or an evaluator is missing. An ungraded case counts as 0."
    if has_expected and not any(evaluator.reads_expected for evaluator in evaluators):
        return "No evaluator looks at the expected output of {}. To compare with it, choose a mode under Evaluators."
    return None


def _digests(snapshot: Snapshot | None) -> dict[str, str]:
    """Each case's digest by its name, in the order of the cases."""
    if snapshot is None:
        return {}
    return dict(snapshot.cases.order_by("position").values_list("name", "digest"))


def _contents(snapshot: Snapshot | None, names: list[str]) -> dict[str, dict[str, object]]:
    if snapshot is None:
        return {}
    return {case.name: case.content() for case in snapshot.cases.filter(name__in=names)}


def _scoring(snapshot: Snapshot) -> dict[str, object]:
    return {name: getattr(snapshot, name) for name in SCORING}


def differences(old: Mapping[str, object], new: Mapping[str, object]) -> list[Difference]:
    """The fields whose values differ between two mappings, such as the columns of two cases. `name` is ignored."""
    differing = []
    for name in {**old, **new}:
        before = old.get(name)
        after = new.get(name)
        if name == "name" or jsontext.dumps(before) == jsontext.dumps(after):
            continue
        # An empty list or object is a value only as the inputs or as the expected output.
        if before or after or name in ("inputs", "expected"):
            differing.append(Difference(name, before, after))
    return differing
