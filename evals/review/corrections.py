"""From a label to a case of a dataset's draft."""

from typing import Any
from uuid import UUID

from evals.datasets.actions import open_draft
from evals.datasets.capture import captured
from evals.datasets.cases import CaseChange, NewCase, add_cases, change_case
from evals.datasets.models import Case, Dataset
from evals.results.models import Result
from evals.review.models import Label, ReviewItem
from orchestrator import jsontext
from orchestrator.audit.models import audit
from orchestrator.errors import Conflict, Invalid
from orchestrator.workspaces.models import Member


def send_to_draft(actor: Member, item: ReviewItem, dataset_id: UUID | None) -> None:
    """Sets the item's dataset and case name, if its label changes a draft."""
    if item.result and dataset_id not in (None, item.result.run.dataset_id):
        raise Invalid.at("datasetId", "The correction of an evaluation's case goes to that case's own dataset.")
    if item.result and item.corrected is not None:
        item.dataset, item.case_name = item.result.run.dataset, _correct(item.result, item.corrected)
    elif dataset_id and not item.result:
        item.dataset = actor.fetch(Dataset, id=dataset_id)
        item.case_name = _capture(item, item.dataset)
    else:
        return
    audit(actor, "case.corrected", f"{item.case_name} in {item.dataset}")


def _correct(result: Result, expected: Any) -> str:
    dataset = result.run.dataset
    open_draft(dataset)
    case = dataset.cases.filter(name=result.name).first()
    if case is None or jsontext.dumps([case.inputs, case.turns]) != jsontext.dumps(
        [result.case.inputs, result.case.turns]
    ):
        raise Conflict(f"The draft of {dataset} no longer has this case with these inputs. Leave the correction empty.")
    return _expect(case, expected)


def _capture(item: ReviewItem, dataset: Dataset) -> str:
    run = captured(item.job)
    expected = run.answer if item.corrected is None and item.label == Label.RIGHT else item.corrected
    if expected is None and any(one.needs_expected for one in dataset.plan.for_case([], has_expected=False)):
        raise Invalid.at("correctedOutput", f"Say what the right answer is: {dataset} compares answers with it.")
    open_draft(dataset)
    if earlier := dataset.cases.filter(source_trace_id=item.job.trace_id).first():
        return _expect(earlier, expected)
    return str(add_cases(dataset, [NewCase.parse(run.as_case(expected, ["reviewed"]))])[0]["name"])


def _expect(case: Case, expected: Any) -> str:
    return change_case(case, CaseChange.parse({"revision": case.revision, "expectedOutput": expected})).name
