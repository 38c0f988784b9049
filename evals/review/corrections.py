"""Carries a reviewer's correction into a case of a dataset's draft.

A review item with a `result` is an answer from an evaluation. One without is a production run, from which a new case
is made.

An item's `expected` is what its case expected in the evaluation, and None for a production run. `corrected` is the
expected output that the reviewer gave, if any. `case_parts_of` gives a job's inputs and answer as a case holds them.
"""

from typing import Any
from uuid import UUID

from evals.datasets.actions import open_draft
from evals.datasets.capture import case_parts_of
from evals.datasets.cases import CaseChange, NewCase, add_cases, change_case
from evals.datasets.models import Case, Dataset
from evals.review.models import Label, ReviewItem
from evals.runs.results.models import Result
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid
from orchestrator.text.jsontext import dumps


def expected_by(item: ReviewItem) -> Any:
    """What the item's case should expect, going by its label and its correction."""
    if item.corrected is not None:
        return item.corrected
    if item.label == Label.RIGHT and not item.result:  # a production answer that was right
        return case_parts_of(item.job).answer
    return item.expected


def send_to_draft(actor: Member, item: ReviewItem, dataset_id: UUID | None, before: Any) -> None:
    """Adds or corrects the item's case, and notes the dataset and the case's name on the item.

    `before` is what the case should expect by the item's previous label.
    """
    expected = expected_by(item)
    own_dataset = item.result.run.dataset if item.result else item.dataset  # where the case is already
    if not item.result and not item.case_in_draft:
        own_dataset = None  # its case was deleted, so it is added again only if a dataset is named
    if own_dataset:
        if dataset_id not in (None, own_dataset.id):
            raise Invalid.at("datasetId", f"This answer's case is in {own_dataset}.")
        if dumps(expected) == dumps(before):
            return
        dataset = own_dataset
    elif dataset_id:
        dataset = actor.fetch(Dataset, id=dataset_id)
    else:
        return
    if hasattr(dataset, "suite"):
        raise Conflict(f"The suite file {dataset.suite} owns this dataset. Make the correction there, or in the note.")
    open_draft(dataset)  # locks the dataset, and refuses an archived one
    if item.result:
        case: Case | None = _case_in_draft(item.result)
    else:
        case = dataset.cases.filter(source_trace_id=item.job.trace_id).first()
    item.dataset = dataset
    if case and _keeps_what_it_expects(item, case, before if own_dataset else None):
        item.case_name = case.name
        return
    if expected is None and not item.result:
        # These would judge a case that has no evaluators of its own and no expected output.
        evaluators = dataset.plan.for_case([], False)
        if any(evaluator.needs_expected for evaluator in evaluators):
            raise Invalid.at("correctedOutput", f"Say what the right answer is: {dataset} compares answers with it.")
    if case is None:
        new = NewCase.parse(case_parts_of(item.job).as_case(expected, ["reviewed"]))
        item.case_name = str(add_cases(dataset, [new])[0]["name"])
    else:
        change = CaseChange.parse({"revision": case.revision, "expectedOutput": expected})
        item.case_name = change_case(case, change).name
    audit(actor, "case.corrected", f"{item.case_name} in {dataset}")


def _keeps_what_it_expects(item: ReviewItem, case: Case, before: Any) -> bool:
    """True if someone typed the case's expected output, and the label brings no correction.

    Raises Conflict if a correction would replace what was typed.
    """
    replaceable = [before, expected_by(item)]
    if not item.result:
        replaceable.append(case_parts_of(item.job).answer)  # the button "Add to eval set" fills that in
    if dumps(case.expected) in map(dumps, replaceable):
        return False
    if item.corrected is None and not item.result:
        return True
    raise Conflict(f"Someone changed what {case} expects in the draft of {case.dataset}. Edit it there.")


def _case_in_draft(result: Result) -> Case:
    dataset = result.run.dataset
    case = dataset.cases.filter(name=result.name).first()
    asked = [result.case.inputs, result.case.turns, result.case.simulate]
    if case is None or dumps([case.inputs, case.turns, case.simulate]) != dumps(asked):
        raise Conflict(f"The draft of {dataset} no longer has this case with these inputs. Leave the correction empty.")
    return case
