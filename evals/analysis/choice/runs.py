"""Chooses among runs of one dataset: the cheapest that is shown to be no worse than the best by a margin.

A contender is one of the runs, with its figures and its standing against the others. An obstacle is a reason why the
runs cannot be set against each other at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Annotated
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import Sum
from django.urls import reverse
from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from evals.analysis.choice.reading import Evidence, Figures, read_evidence
from evals.analysis.compare.labels import distinguishing_labels
from evals.analysis.compare.likeness import Notice
from evals.evaluators.scoring.choice import Choice, Standing, choose
from evals.runs.models import Run
from evals.runs.queries import listed
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid, NotFound
from orchestrator.schemas import Name, Number, Schema

DEFAULT_MARGIN = Decimal("0.05")
WIDEST_MARGIN = Decimal("0.5")
MOST_RUNS = 12
ONE_RUN = Notice("one_run", "A choice needs two or more different runs.")


def _not_too_wide(margin: Decimal) -> Decimal:
    if margin > WIDEST_MARGIN:
        raise ValueError(f"A margin is at most {WIDEST_MARGIN}. Scores are from 0 to 1, so two points are 0.02")
    return margin


class WithMargin(Schema):
    margin: Annotated[Number, AfterValidator(_not_too_wide), WithJsonSchema({"type": "number"})] = Field(
        DEFAULT_MARGIN, description=f"How far below the best a version may score, from 0 to {WIDEST_MARGIN}."
    )


class ChoiceQuery(WithMargin):
    runs: Annotated[
        list[UUID],
        BeforeValidator(lambda text: str(text).split(",")),
        Field(max_length=MOST_RUNS),
    ] = Field(description=f"From 2 to {MOST_RUNS} run ids, with commas between them.")
    metric: Name | None = Field(None, description="A named metric to go by, in place of the score.")


def choice_url(runs: Sequence[Run], **options: object) -> str:
    query = {"runs": ",".join(str(run.id) for run in runs), **options}
    return f"{reverse('choice', args=[runs[0].workspace_id])}?{urlencode(query, safe=',')}"


@dataclass(frozen=True)
class Contender:
    run: Run
    label: str  # what tells its version from the others'
    figures: Figures
    standing: Standing

    def __str__(self) -> str:
        return f"{self.label} ({self.run})"


class RunChoice:
    """With an obstacle, it has no contenders and chooses nothing."""

    def __init__(self, runs: Sequence[Run], margin: Decimal = DEFAULT_MARGIN, metric: str | None = None) -> None:
        self.runs = list(dict.fromkeys(runs))
        self.margin = margin.normalize()
        self.metric = metric
        self.contenders: list[Contender] = []
        self.chosen: Contender | None = None
        self.worth_more_cases: Contender | None = None
        self.cases = 0
        self.obstacles = _unfinished(self.runs) if len(self.runs) > 1 else [ONE_RUN]
        if self.obstacles:
            return
        state = _state_of(self.runs)
        self.obstacles = _unlike(state)
        if self.obstacles:
            return
        if metric and metric not in self.metrics:
            known = f"Theirs are {', '.join(self.metrics)}." if self.metrics else "They have none."
            raise Invalid.at("metric", f"These runs have no metric named {metric}. {known}")
        self._set_findings(_evidence(state, metric), _choice(state, metric, margin))

    @classmethod
    def of(cls, actor: Member, query: ChoiceQuery) -> "RunChoice":
        runs = listed(Run.objects.filter(workspace=actor.workspace_id)).in_bulk(query.runs)
        if runs.keys() != set(query.runs):
            raise NotFound("No such run.")
        if len({run.dataset_id for run in runs.values()}) > 1:
            raise Invalid.at("runs", "Only runs of one dataset can be compared.")
        return cls([runs[run_id] for run_id in query.runs], query.margin, query.metric)

    @property
    def url(self) -> str:
        metric = {"metric": self.metric} if self.metric else {}
        return choice_url(self.runs, margin=f"{self.margin:f}", **metric)

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics that any of the runs has."""
        return sorted({name for run in self.runs for name in run.metric_totals})

    @property
    def has_costs(self) -> bool:
        """Whether the cost of any contender is known."""
        return any(contender.figures.cost is not None for contender in self.contenders)

    def _set_findings(self, evidence: Evidence, choice: Choice) -> None:
        labels = distinguishing_labels(self.runs)
        for run, figures, standing in zip(self.runs, evidence.figures, choice.standings, strict=True):
            self.contenders.append(Contender(run, labels[run], figures, standing))
        self.cases = evidence.cases
        if choice.chosen:
            self.chosen = self.contenders[choice.chosen.position]
        if choice.worth_more_cases:
            self.worth_more_cases = self.contenders[choice.worth_more_cases.position]


def _unfinished(runs: Sequence[Run]) -> list[Notice]:
    """A run that has not completed may be the best, so leaving it out unasked could lower the bar."""
    notices = []
    for run in runs:
        if not run.is_completed:
            advice = "" if run.is_active else " Resume it, or leave it out."
            notices.append(Notice("incomplete", f"{run} has not completed.{advice}"))
    return notices


@dataclass(frozen=True)
class _State:
    """The key under which findings about completed runs are kept. Runs are equal if their ids are."""

    runs: tuple[Run, ...]
    changeable: tuple[object, ...]


def _state_of(runs: Sequence[Run]) -> _State:
    """A run that is restored from a backup can complete again, and spans that arrive late change an answer's cost.

    That cost is counted in the run that made the answer, which for a retry or a re-score is an earlier one.
    """
    so_far = Run.with_deleted.filter(dataset=runs[0].dataset_id, number__lte=max(run.number for run in runs))
    usage = so_far.filter(finished_at__isnull=False).aggregate(Sum("priced"), Sum("input_tokens"), Sum("output_tokens"))
    own = [(run.finished_at, run.known_cost) for run in runs]
    return _State(tuple(runs), (*own, *usage.values()))


@lru_cache(maxsize=16)
def _unlike(state: _State) -> list[Notice]:
    """Refuses to go by the cases in common, since those that a run lacks may be the ones that it would fail."""
    first, *others = state.runs
    notices = []
    for run in others:
        if not _has_same_cases(first, run):
            message = f"{run} and {first} differ in their cases. Run both on the same cases."
            notices.append(Notice("cases_mismatch", message))
        elif not first.is_judged_like(run):
            message = f"{run} and {first} differ in their evaluators or judge. Re-score the older one."
            notices.append(Notice("scoring_mismatch", message))
    return notices


def _has_same_cases(one: Run, other: Run) -> bool:
    if one.dataset_version_id == other.dataset_version_id and not (one.is_subset or other.is_subset):
        return True
    cases = [set(run.results.values_list("name", "case_digest")) for run in (one, other)]
    return cases[0] == cases[1]


@lru_cache(maxsize=16)
def _evidence(state: _State, metric: str | None) -> Evidence:
    return read_evidence(state.runs, metric)


@lru_cache(maxsize=16)
def _choice(state: _State, metric: str | None, margin: Decimal) -> Choice:
    evidence = _evidence(state, metric)
    return choose(evidence.leads, [figures.cost for figures in evidence.figures], float(margin))
