"""Runs of one dataset against a baseline, lined up by case name."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import Annotated, Literal, get_args
from uuid import UUID

from django.urls import reverse
from pydantic import BeforeValidator, Field

from evals.compare.likeness import Notice, agent_changes, warnings_for
from evals.datasets.changes import Difference
from evals.datasets.models import VersionCase
from evals.results.models import Result
from evals.results.queries import results_by_run_and_name
from evals.runs.actions import MOST_COMPARED
from evals.runs.models import Run
from evals.runs.queries import listed
from evals.scoring.cases import change_since
from evals.scoring.statistics import PairedTest
from orchestrator.api.endpoints import Paging
from orchestrator.errors import Invalid, NotFound
from orchestrator.workspaces.models import Member

# In the order in which they are listed.
Group = Literal["regressed", "noVerdict", "improved", "oneRunOnly", "outputChanged", "same"]
GROUPS: tuple[Group, ...] = get_args(Group)
Found = tuple[str, str, str]  # a case's outcome, its output's digest and its standing
Seen = dict[str, Found]


class CompareQuery(Paging):
    baseline: UUID
    candidate: Annotated[
        list[UUID], BeforeValidator(lambda text: str(text).split(",")), Field(max_length=MOST_COMPARED)
    ] = Field(description="Up to six run ids, with commas between them.")
    group: Group | None = None


def comparison_url(runs: Sequence[Run]) -> str:
    baseline, *candidates = runs
    path = reverse("compare", args=[baseline.workspace_id])
    return f"{path}?baseline={baseline.id}&candidate={','.join(str(run.id) for run in candidates)}"


class Pairing:
    """Each case's group, from a baseline to a run."""

    def __init__(self, before: Seen, now: Seen) -> None:
        names = now | before
        self.groups = {name: _group(before.get(name), now.get(name)) for name in names}
        self.members: dict[Group, list[str]] = {group: [] for group in GROUPS}
        for name, group in self.groups.items():
            self.members[group].append(name)
        self.added, self.removed = len(names) - len(before), len(names) - len(now)
        unknown = [*self.members["noVerdict"], *self.members["oneRunOnly"]]
        lost = sum(name in before and before[name][0] == "passed" for name in unknown)
        flattering = sum(before[name][2] == "error" for name in self.members["improved"])
        self.test = PairedTest(
            len(self.members["regressed"]), len(self.members["improved"]), len(names) - len(unknown), lost, flattering
        )


class Side:
    """One run against the baseline."""

    def __init__(self, baseline: Run, run: Run) -> None:
        self.baseline, self.run = baseline, run
        pairing = (_final_pairing if self.is_final else _pairing)(
            baseline.id, run.id, baseline.finished_at, run.finished_at
        )
        self.groups, self.members, self.test = pairing.groups, pairing.members, pairing.test
        self.added, self.removed = pairing.added, pairing.removed
        self.counts = {group: len(names) for group, names in pairing.members.items()}

    @cached_property
    def warnings(self) -> list[Notice]:
        return warnings_for(self.baseline, self.run)

    @cached_property
    def agent_changes(self) -> list[Difference]:
        return agent_changes(self.baseline, self.run)

    @property
    def is_final(self) -> bool:
        return self.baseline.is_completed and self.run.is_completed

    @property
    def pass_rate_change(self) -> float:
        return float(self.run.pass_rate - self.baseline.pass_rate)

    @property
    def cost_change(self) -> float | None:
        """Of the agent's cost for one answer, as a share of the baseline's."""
        before, now = (_cost_per_answer(run) for run in (self.baseline, self.run))
        return now / before - 1 if before and now is not None else None

    @property
    def latency_change(self) -> float | None:
        """Of the 95th percentile, in seconds."""
        before, now = (run.latency.get("p95") for run in (self.baseline, self.run))
        return None if before is None or now is None else float(now - before)


@dataclass(frozen=True)
class Line:
    name: str
    group: Group
    baseline: Result | None
    candidates: list[tuple[Group | None, Result | None]]

    @property
    def telling(self) -> Result | None:
        """The result of the first candidate that puts the case in its group."""
        return next((result for group, result in self.candidates if group == self.group), None)

    @property
    def case(self) -> VersionCase:
        return next(result for result in (self.telling, self.baseline, *(r for _, r in self.candidates)) if result).case


class Comparison:
    def __init__(self, baseline: Run, candidates: Sequence[Run]) -> None:
        self.baseline = baseline
        self.runs = [baseline, *candidates]
        self.sides = [Side(baseline, run) for run in candidates]

    @classmethod
    def of(cls, actor: Member, query: CompareQuery) -> "Comparison":
        ids = [query.baseline, *dict.fromkeys(query.candidate)]
        found = listed(actor.rows(Run)).in_bulk(ids)
        if found.keys() != set(ids):
            raise NotFound("No such run.")
        if len({run.dataset_id for run in found.values()}) > 1:
            raise Invalid.at("candidate", "Only runs of one dataset can be compared.")
        return cls(found[ids[0]], [found[one] for one in ids[1:]])

    @property
    def url(self) -> str:
        return comparison_url(self.runs)

    @cached_property
    def members(self) -> dict[Group, list[str]]:
        """A case is in each group that one of the candidates puts it in, and "same" only if it is so in all."""
        if len(self.sides) == 1:
            return self.sides[0].members
        members = {group: list(dict.fromkeys(chain(*(side.members[group] for side in self.sides)))) for group in GROUPS}
        differing = set(chain(*(members[group] for group in GROUPS[:-1])))
        return members | {"same": [name for name in members["same"] if name not in differing]}

    def names(self, group: Group | None) -> list[str]:
        return self.members[group] if group else list(dict.fromkeys(chain(*self.members.values())))

    def lines(self, names: Sequence[str]) -> list[Line]:
        results = results_by_run_and_name(self.runs, names)
        lines = []
        for name in names:
            cells = [(side.groups.get(name), results.get((side.run, name))) for side in self.sides]
            worst = min((group for group, _ in cells if group), key=GROUPS.index)
            lines.append(Line(name, worst, results.get((self.baseline, name)), cells))
        return lines


def _pairing(baseline_id: UUID, run_id: UUID, *_ends: object) -> Pairing:
    return Pairing(_seen(baseline_id), _seen(run_id))


# People page through a comparison. The runs' ends are in the key, since a run from a backup can complete a second time.
_final_pairing = lru_cache(maxsize=6)(_pairing)


def _seen(run_id: UUID) -> Seen:
    rows = (
        Result.objects.filter(run=run_id)
        .order_by("position")
        .values_list("name", "outcome", "output_digest", "standing")
    )
    return {row[0]: row[1:] for row in rows}


def _group(before: Found | None, now: Found | None) -> Group:
    if before is None or now is None:
        return "oneRunOnly"
    if "ungraded" in (before[0], now[0]):
        return "noVerdict"
    if before[0] == now[0]:
        return "same" if before[1] == now[1] else "outputChanged"
    changes: dict[str, Group] = {"regressed": "regressed", "improved": "improved"}
    return changes.get(change_since(before[0], now[0]), "outputChanged")


def _cost_per_answer(run: Run) -> float | None:
    """Not per case: calls that failed cost nothing, and must not make a run look cheaper."""
    return (
        float(run.agent_cost) / run.priced if run.agent_cost is not None and run.priced and not run.is_linked else None
    )
