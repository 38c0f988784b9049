"""Works out a run's figures by slice and by class as soon as it has completed, so that its pages open at once."""

from django.db import transaction

from evals.analysis.slices.changes import slice_news
from evals.runs.classes.figures import class_figures, labellings_of
from evals.runs.models import Run
from evals.runs.slices.cases import RunCases
from evals.runs.slices.figures import offered, slice_figures, slicings_of

# Up to so many attempts, working them out takes no longer than drawing the page that first asks for them.
FEW_ATTEMPTS = 200


def prepare_after_commit(run: Run) -> None:
    """The run is not kept waiting, and no lock is held meanwhile. If this fails, the first reader does the work."""
    if run.is_completed and run.items * run.repeats > FEW_ATTEMPTS:

        def prepare() -> None:
            _prepare(run)

        transaction.on_commit(prepare, robust=True)


def _prepare(run: Run) -> None:
    slicings = offered(slicings_of(run))
    if slicings:
        cases = RunCases(run)
        slice_figures(run, slicings, cases)
        if run.baseline:
            slice_news(run.baseline, run, cases)
    class_figures(run, offered(labellings_of(run)))
