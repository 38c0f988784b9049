"""The tokens and cost of a run's answers, including those that it reused from another run.

A run counts its answers as `priced` if their cost is known, and otherwise as `unpriced`. Its `known_cost` is the sum
over the priced ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from django.db.models import Count, Q, Sum

from evals.judges.budget import total_if_known
from evals.runs.models import Run
from evals.runs.results.models import attempts_of
from orchestrator.jobs.models import Job
from orchestrator.traces.usage import UsageChange


@dataclass(frozen=True)
class Usage:
    """The agent's tokens and cost, without the judges'. A total with an unknown part is None.

    Cached answers count with what they would have cost, so that the cache makes no version look cheaper.
    """

    input_tokens: int | None
    output_tokens: int | None
    cost: Decimal | None
    priced: int  # answers whose cost is known

    @property
    def cost_per_answer(self) -> Decimal | None:
        """The average cost of an answer. Failed calls cost nothing and are left out, or they would lower it."""
        return self.cost / self.priced if self.cost is not None and self.priced else None


def usage_of(run: Run) -> Usage:
    if not run.is_linked:
        cost = total_if_known([run.agent_cost, run.saved_agent_cost])
        return Usage(run.input_tokens or None, run.output_tokens or None, cost, run.priced)
    # A retry or a re-score did not make all of its calls itself, so the jobs behind its results are added up.
    totals = attempts_of(run).aggregate(
        sent=Sum("job__input_tokens"),
        received=Sum("job__output_tokens"),
        dollars=Sum("job__cost"),
        saved=Sum("job__saved_cost", default=0),
        unpriced_savings=Count("job__cached_calls", filter=Q(job__saved_cost=None)),
        priced=Count("job__cost"),
        unpriced=Count("job", filter=Q(job__cost=None, job__status=Job.Status.COMPLETED)),
    )
    cost = None
    if totals["dollars"] is not None and not totals["unpriced"] and not totals["unpriced_savings"]:
        cost = round(totals["dollars"] + totals["saved"], 9)  # SQLite sums floats
    return Usage(totals["sent"], totals["received"], cost, totals["priced"])


def count_received_usage(changes: Sequence[UsageChange]) -> None:
    """Updates the counters of the runs whose jobs' tokens or cost have changed, since their agents sent spans."""
    # A job's `source_id` is the id of the run that started it.
    sources = {change.job.source_id for change in changes if change.job.source_id}
    for run in Run.objects.filter(id__in=sources).select_for_update(no_key=True).order_by("id"):
        for change in changes:
            if change.job.source_id == run.id:
                _apply(run, change)
        run.save(update_fields=["input_tokens", "output_tokens", "known_cost", "priced", "unpriced"])


def _apply(run: Run, change: UsageChange) -> None:
    """Takes what the job had before out of the run's totals, and puts in what it has now."""
    job = change.job
    run.input_tokens += (job.input_tokens or 0) - (change.input_tokens_before or 0)
    run.output_tokens += (job.output_tokens or 0) - (change.output_tokens_before or 0)
    if change.cost_before is not None:
        run.known_cost = Decimal(run.known_cost or 0) - change.cost_before
        run.priced -= 1
    elif job.status == Job.Status.COMPLETED:
        run.unpriced -= 1
    if job.cost is not None:
        run.known_cost = Decimal(run.known_cost or 0) + job.cost
        run.priced += 1
    elif job.status == Job.Status.COMPLETED or change.cost_before is not None:
        run.unpriced += 1
