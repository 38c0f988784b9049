"""Refuses a gate on a slice that could never pass, before any call is paid for."""

from collections.abc import Mapping

from django.db.models import QuerySet

from evals.datasets.groupings.index import members_of_slices
from evals.datasets.metrics import count_cases_by_metric, require_metrics
from evals.datasets.models import DatasetVersion, VersionCase
from evals.runs.options import SliceGate
from orchestrator.errors import Invalid
from orchestrator.storage.positions import at_positions


def require_slices(
    slice_gates: Mapping[str, SliceGate] | None, version: DatasetVersion, cases: QuerySet[VersionCase]
) -> None:
    """Raises Invalid unless each slice has some of these cases, and they have each metric that its gate limits."""
    if not slice_gates:
        return
    for name, members in members_of_slices(version, slice_gates).items():
        of_slice = cases.filter(at_positions(members.known))
        if not of_slice.exists():
            owner = "The chosen part of " if members.known else ""
            raise Invalid.at("sliceGates", f"{owner}{version} has no case in the slice {name}.")
        metrics = slice_gates[name].metric_gates
        if metrics:
            require_metrics(metrics, count_cases_by_metric(version.plan, of_slice), f"The slice {name}", "sliceGates")
