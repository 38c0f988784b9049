"""Finds, filters and pages the results of runs.

A result's `cause` is the group of its failure, and its `change` says how it differs from the baseline. It is `flaky` if
the case has both passed and not passed, among its repeats or in recent runs. Its `tabs` has the worst outcome of its
checks on each tab of the run page, as in "policy:failed memory:passed".
"""

from collections.abc import Sequence
from typing import Literal
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from pydantic import Field

from evals.datasets.models import Dataset
from evals.datasets.queries import has_any_tag
from evals.runs.models import Run
from evals.runs.queries import listed
from evals.runs.results.groups import GroupFilter
from evals.runs.results.models import MetricValue, Result, attempts_of
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid
from orchestrator.schemas import Name
from orchestrator.web.api.endpoints import Paging

OutcomeFilter = Literal["passed", "failed", "error", "ungraded", "noVerdict", "regressed", "improved", "flaky"]

ResultRows = QuerySet[Result] | QuerySet[MetricValue]  # a metric's value stands for its result

HISTORY_RUNS = 50  # how many of the latest runs a case's history covers
# The filters that are not simply an outcome.
_OTHER_FILTERS: dict[str, dict[str, object]] = {
    "noVerdict": {"no_verdict": True},
    "regressed": {"change": "regressed", "outcome__in": ("failed", "error")},
    "improved": {"change": "improved"},
    "flaky": {"flaky": True},
}


class ResultFilter(GroupFilter, Paging):
    outcome: OutcomeFilter | None = None
    search: Name | None = None
    tag: Name | None = None
    cause: Name | None = None
    tab: Literal["policy", "coordination", "memory", "trace"] | None = Field(
        None, description="Only cases with a check of this tab. `outcome` is then that of those checks."
    )
    sort: Name | None = Field(None, description="A metric's name for the lowest first, or -NAME for the highest first.")

    @property
    def sort_metric(self) -> str | None:
        return self.sort.removeprefix("-") if self.sort else None

    @property
    def is_descending(self) -> bool:
        return self.sort != self.sort_metric

    @property
    def narrows(self) -> bool:
        return any((self.outcome, self.search, self.tag, self.cause, self.tab, self.group_in_words))

    @property
    def tab_outcome(self) -> str:
        """The wanted outcome, as a result's `tabs` column spells it."""
        if self.outcome in ("noVerdict", "ungraded"):
            return "none"
        return self.outcome or ""


class CaseName(Paging):
    name: Name


def with_details(results: QuerySet[Result]) -> QuerySet[Result]:
    return results.select_related("case", "job__review").defer("job__spans", "job__inputs", "job__review__note")


class ResultPages:
    """Shows several querysets of results to a paginator as one list.

    It finds a page's ids first, and fetches cases and jobs only for those, which keeps deep pages quick.
    """

    def __init__(self, run: Run, *parts: tuple[ResultRows, int | None], with_spans: bool = False) -> None:
        """Each of `parts` is a queryset with its length, or with None if it has to be counted."""
        self._run = run
        self._with_spans = with_spans
        self._parts = [(rows, rows.count() if count is None else count) for rows, count in parts]

    def __len__(self) -> int:
        return sum(count for _, count in self._parts)

    def __getitem__(self, wanted: slice) -> list[Result]:
        ids: list[int] = []
        in_earlier_parts = 0
        for rows, count in self._parts:
            start = max((wanted.start or 0) - in_earlier_parts, 0)
            stop = min(wanted.stop - in_earlier_parts, count)
            if start < stop:
                id_column = "result_id" if rows.model is MetricValue else "id"
                ids += rows.values_list(id_column, flat=True)[start:stop]
            in_earlier_parts += count
        results = with_details(Result.objects.all())
        if self._with_spans:
            results = results.defer(None)
        by_id = results.in_bulk(ids)
        for result in by_id.values():
            result.run = self._run
        return [by_id[result_id] for result_id in ids]


def find_results(run: Run, query: ResultFilter) -> QuerySet[Result]:
    results = with_details(run.results.filter(query.of_group(run)).order_by("position"))
    if query.tab:
        results = results.filter(tabs__contains=f"{query.tab}:{query.tab_outcome}")
    elif query.outcome:
        results = results.filter(**_OTHER_FILTERS.get(query.outcome, {"outcome": query.outcome}))
    if query.tag:
        results = results.filter(has_any_tag([query.tag], "case__tags"))
    if query.search:
        results = results.filter(name__icontains=query.search)
    if query.cause:
        results = results.filter(cause=query.cause)
    return results


def results_in_order(run: Run, query: ResultFilter, count: int | None = None) -> ResultPages:
    """The matching results in the order that the query asks for. `count` is their number, if that is known.

    When they are sorted by a metric, the cases that it does not apply to come last.
    """
    results = find_results(run, query)
    metric = query.sort_metric
    if metric is None:
        return ResultPages(run, (results, count))
    if metric not in run.metrics:
        raise Invalid.at("sort", f"{run} has no metric {metric}.")
    order = ("-points", "-position") if query.is_descending else ("points", "position")
    values = run.metric_values.filter(metric=metric).order_by(*order)
    if query.tag:  # this way, the database stops reading cases' tags once it has a page
        values = values.filter(Exists(results.filter(id=OuterRef("result_id"))))
    elif query.group_in_words and not any((query.outcome, query.search, query.cause, query.tab, query.wrong_field)):
        values = values.filter(query.of_group(run))
    elif query.narrows:
        values = values.filter(result__in=results.values("id"))
    if count is None:
        count = results.count() if query.narrows else run.done
    measured = run.metrics[metric].values.count
    if measured == run.done:
        return ResultPages(run, (values, count))
    if query.narrows:
        measured = values.count()
    return ResultPages(run, (values, measured), (results.exclude(metric_values__metric=metric), count - measured))


def worst_first(run: Run, count: int) -> list[Result]:
    results: list[Result] = []
    for outcome in ("failed", "error", "ungraded", "passed"):
        results += find_results(run, ResultFilter()).filter(outcome=outcome)[: count - len(results)]
    return results


def results_by_run_and_name(runs: Sequence[Run], names: Sequence[str]) -> dict[tuple[Run, str], Result]:
    by_id = {run.id: run for run in runs}
    results = {}
    for result in with_details(Result.objects.filter(run__in=by_id, name__in=names)):
        result.run = by_id[result.run_id]
        results[result.run, result.name] = result
    return results


def case_history(dataset: Dataset, name: str) -> list[Result]:
    """A case's results in the dataset's latest runs, newest first.

    An answer that retries or re-scores used again is listed once, with their results in its `carried_to`.
    """
    runs = list(listed(dataset.runs.all())[:HISTORY_RUNS])
    results = results_by_run_and_name(runs, [name])
    by_job: dict[UUID, Result] = {}
    for run in reversed(runs):
        result = results.get((run, name))
        if result is None:
            continue
        first = by_job.setdefault(result.job_id or run.id, result)
        if first is not result:
            first.carried_to = (*first.carried_to, result)
    return list(reversed(by_job.values()))


def jobs_of_linked_run(actor: Member, run_id: UUID) -> Q | None:
    """A filter for the jobs of a retry or a re-score, some of which another run made. None for any other run."""
    run = actor.rows(Run).filter(id=run_id).first()
    return Q(id__in=attempts_of(run).values("job_id")) if run and run.is_linked else None
