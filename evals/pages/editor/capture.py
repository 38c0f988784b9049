"""The dialog "Add to eval set", which turns stored jobs of an agent into cases.

A "run" here is one such job, read as the parts of a case (`Captured`). It is not an evaluation.
"""

from dataclasses import replace

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse

from evals.datasets import capture
from evals.datasets.actions import NewDataset, create_dataset, open_draft
from evals.datasets.masking import describe
from evals.datasets.models import Dataset
from evals.datasets.queries import datasets_of
from evals.pages.editor.case_form import CaseForm
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.views import leave_dialog, page, render

NEW = "new"  # the choice "New dataset…", in place of a dataset's id
DUPLICATES_NAMED = 5


class CaptureForm(CaseForm):
    dataset = forms.ChoiceField(widget=forms.Select({"data-redraw": True}))
    dataset_name = forms.CharField(label="Name of the new dataset", required=False)
    use_outputs = forms.BooleanField(
        label="Expect the answers that these runs gave",
        required=False,
        initial=True,
        help_text="Untick this if they were wrong, and fill the expected outputs in afterwards. "
        "An answer with negative feedback is never expected.",
    )
    mask = forms.BooleanField(
        label="Mask personal data",
        required=False,
        help_text="Email addresses, phone, card, bank and social security numbers and secrets get made-up stand-ins "
        "when you save, the same in every turn and tool call. Names and postal addresses are not found.",
    )


@page(get="evaluations.create", post="evaluations.create")
def add_to_eval_set(request: HttpRequest, actor: Member) -> HttpResponse:
    if "job" not in request.GET and "session" not in request.GET:
        raise Invalid("Tick the runs to add first.")
    # With a span's id, the case is made from that one agent's part of the first job.
    chosen = {
        "jobIds": request.GET.getlist("job") or None,
        "spanId": request.GET.get("span"),
        "sessionId": request.GET.get("session"),
    }
    runs = capture.fetch_runs(actor, capture.ChosenJobs.parse(chosen))
    agents = {run.agent_id for run in runs}
    datasets = datasets_of(actor).filter(Q(agent__in=agents) | Q(agent=None))
    own = [(dataset.id, dataset.name) for dataset in datasets if dataset.agent_id in agents]
    others = [(dataset.id, dataset.name) for dataset in datasets if dataset.agent_id not in agents]
    form = CaptureForm.of(request)
    form.offer("dataset", [*own, (NEW, "New dataset…"), *others])
    # The form's editors start with the first run's inputs and answer, and with no evaluators.
    form.prepare(request, runs[0].inputs, runs[0].trusted_answer, [])
    if form.action == "save":
        # A single run can be edited before it is added, and `parts` gives the typed inputs, expected output and
        # evaluators. Several are added as they are.
        edited_fields = form.parts() if len(runs) == 1 else {}
        if edited_fields is not None:  # None means that an editor holds something unreadable, and shows why
            saved = form.submit(lambda body: _save(actor, runs, body, edited_fields))
            if saved:
                dataset, added = saved
                messages.success(request, _report(dataset, added, len(runs)))
                return leave_dialog(request, f"{dataset.get_absolute_url()}?page=last")
    chosen_id = request.POST.get("dataset", str(own[0][0]) if own else NEW)
    context = {"form": form, "runs": runs, "is_new": chosen_id == NEW, "is_session": "session" in request.GET}
    context["warnings"] = list(dict.fromkeys(warning for run in runs for warning in run.warnings))
    if len(runs) == 1:
        context |= _findings(runs[0], next((dataset for dataset in datasets if str(dataset.id) == chosen_id), None))
    return render(request, "evals/editor/capture.html", context)


def _findings(run: capture.Captured, dataset: Dataset | None) -> dict[str, object]:
    """The personal data that the run holds, and the dataset's case that asks the same."""
    item = run.as_case(run.trusted_answer, [])
    try:
        masked_item, found = capture.masked_case(item)
        personal_data = describe(found)
    except Invalid as refusal:
        masked_item = item
        personal_data = f"too much to mask. {refusal.details[0]['message']}"
    name = capture.duplicate_in(dataset, item, masked_item) if dataset else None
    duplicate = dataset.cases.filter(name=name).first() if dataset and name else None
    return {"personal_data": personal_data, "duplicate": duplicate}


@transaction.atomic
def _save(
    actor: Member, runs: list[capture.Captured], body: JSONObject, edited_fields: JSONObject
) -> tuple[Dataset, capture.Added]:
    """Adds the runs that are no cases of the chosen dataset yet. Returns that dataset, and what it got."""
    dataset = _chosen_dataset(actor, runs, body)
    open_draft(dataset)  # locks the dataset, and refuses an archived one
    if edited_fields:
        runs = [replace(runs[0], inputs=edited_fields["input"])]
    runs = capture.not_yet_in(dataset, runs)
    if not runs:
        raise Conflict(f"Nothing was added: this is in the draft of {dataset} already. Edit it there.")
    if edited_fields:
        item = runs[0].as_case(None, body["tags"]) | {"name": body.get("name"), **edited_fields}
        return dataset, capture.add_captured(dataset, [item], masked=body["mask"], skip_duplicates=False)
    options = {"useOutputs": None if body["useOutputs"] else False, "tags": body["tags"], "mask": body["mask"]}
    data = capture.Capture.parse({"jobIds": [run.job.id for run in runs], **options})
    return dataset, capture.capture_runs(dataset, runs, data)


def _report(dataset: Dataset, added: capture.Added, chosen: int) -> str:
    sentences = [f"Cases added to the draft of {dataset}: {len(added.rows)}."]
    if len(added.rows) < chosen:
        sentences.append(f"Left out, because they are cases there already: {chosen - len(added.rows)}.")
    if added.masked:
        sentences.append(f"Masked: {describe(added.masked)}.")
    if added.duplicates:
        names = list(dict.fromkeys(duplicate.of for duplicate in added.duplicates))
        sentences.append(f"These cases ask the same as a new one: {', '.join(names[:DUPLICATES_NAMED])}.")
        if len(names) > DUPLICATES_NAMED:
            sentences.append(f"So do {len(names) - DUPLICATES_NAMED:,} more.")
    return " ".join(sentences)


def _chosen_dataset(actor: Member, runs: list[capture.Captured], body: JSONObject) -> Dataset:
    if body["dataset"] != NEW:
        return actor.fetch(Dataset, id=body["dataset"])
    agents = {run.agent_id for run in runs}
    agent_id = agents.pop() if len(agents) == 1 else None
    try:
        data = NewDataset.parse({"name": body.get("datasetName", ""), "agentId": agent_id})
    except Invalid as refusal:
        raise Invalid.at("datasetName", refusal.details[0]["message"]) from None
    return create_dataset(actor, data)
