"""Works out, when a run has its last result, the figures of the slices that its gate limits.

The run keeps them, so that neither deleting it nor erasing a case changes what its gate said.
"""

from django.db.models import Q

from evals.datasets.groupings.index import members_of_slices
from evals.evaluators.scoring.slice_gates import AgainstBaseline, GatedSlice
from evals.runs.models import Run
from evals.runs.slices.cases import PairedCases, PairedSlice, RunCases
from orchestrator.storage.positions import at_positions


def gated_slices(run: Run, *, at_best: bool = False) -> dict[str, GatedSlice] | None:
    """With `at_best`, it is for a run that is still going, and takes the cases without a result as perfect."""
    if not run.slice_gates:
        return None
    members = members_of_slices(run.dataset_version, run.slice_gates)
    needed = Q()
    if run.baseline is None or run.baseline.dataset_version_id == run.dataset_version_id:
        # No case can have moved, so the others need not be read while the run is locked.
        needed = at_positions([position for each in members.values() for position in each.known + each.erased])
    cases = RunCases(run, run.results.filter(needed))
    pairs = PairedCases(run.baseline, cases, needed) if run.baseline and run.baseline_limits else None
    if at_best:
        cases.assume_the_rest_is_perfect(needed)  # after pairing, which finds the real results that are outdated
    against_baseline = {}
    if pairs:
        paired_slices = pairs.slices(members, of_values=members)
        against_baseline = {name: _against_baseline(pairs, paired) for name, paired in paired_slices.items()}
    slices = {}
    for name, of_slice in members.items():
        totals = cases.totals_at(of_slice)
        stored = totals.as_stored() if totals else None
        slices[name] = GatedSlice(totals=stored, against_baseline=against_baseline.get(name))
    return slices


def _against_baseline(pairs: PairedCases, paired: PairedSlice) -> AgainstBaseline:
    results = [pairs.now.by_name[name] for name in paired.known if name in pairs.now.by_name]
    gone = [pairs.before.by_name[name] for name in paired.known if name not in pairs.now.by_name]
    return AgainstBaseline(
        regressed=sum(result.change == "regressed" for result in results),
        ungraded=sum(result.figures.outcome == "ungraded" for result in results),
        unproven=sum(result.change == "unproven" for result in results) + len(paired.erased),
        gone=sum(result.figures.outcome == "passed" for result in gone),
        metrics={metric: change.as_stored() for metric, change in pairs.metric_changes(paired).items()},
    )
