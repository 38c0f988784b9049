"""Stores a run's figures by slice and by class, and finds those that are stored."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from evals.datasets.groupings.index import lock_dataset
from evals.datasets.groupings.models import Grouping
from evals.runs.models import Run
from evals.runs.slices.models import GroupedFigures


def kept_figures(run: Run, baseline: Run | None = None) -> QuerySet[GroupedFigures]:
    return run.grouped_figures.filter(baseline=baseline, done=run.done).order_by("grouping_id")


def keep(run: Run, rows: Sequence[GroupedFigures]) -> None:
    """Stores these figures, which have one baseline or none, unless the run is going or something was erased."""
    if run.is_active or not rows:
        return
    groupings = [row.grouping_id for row in rows]
    with transaction.atomic():
        lock_dataset(run.dataset_version)
        is_deleted = not Run.objects.filter(id=run.id).select_for_update(no_key=True).values_list("id")
        if is_deleted or Grouping.objects.filter(id__in=groupings).count() < len(groupings):
            return
        run.grouped_figures.filter(baseline=rows[0].baseline_id, grouping__in=groupings).only("id").delete()
        GroupedFigures.objects.bulk_create(rows)
