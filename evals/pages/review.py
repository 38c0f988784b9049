"""The pages of the review queue, in which people label answers as right or wrong.

An item is one answer in the queue. It is "open", or waiting, until it has a label. Its origin is where the answer came
from, by which the queue can be filtered. `@page` names the permission that each HTTP method needs.
"""

from contextlib import suppress
from typing import cast
from urllib.parse import urlencode
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from agents.definitions.models import Agent
from evals.datasets.capture import case_parts_of
from evals.datasets.models import Dataset
from evals.review import actions, queueing
from evals.review.models import Label, ReviewItem
from evals.review.queries import (
    ItemFilter,
    Origin,
    datasets_for_correction,
    find_items,
    items_from,
    open_items,
    runs_with_items,
)
from evals.runs.models import Run
from orchestrator.access.workspaces.models import Member
from orchestrator.calls.simulated import simulation_in, turns_in
from orchestrator.jobs.models import Traffic
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.waterfall import waterfall
from orchestrator.web.pages.conflicts import INPUT_NAME, ChangedMeanwhile, Values
from orchestrator.web.pages.fields import AnswerArea
from orchestrator.web.pages.forms import Form, TextArea
from orchestrator.web.pages.views import filters, go, leave_dialog, page, paginate, render

ORIGIN_KEYS = ("source", "runId", "agentId", "datasetId")
# A trial is a call with which someone tried an agent's draft.
SOURCES = [(Traffic.EVALUATION, "Evaluations"), (Traffic.PRODUCTION, "Production"), (Traffic.TRIAL, "Trials")]


class QueueFromRunForm(Form):
    pick = forms.ChoiceField(
        label="Which answers",
        choices=[
            ("sample", "A random sample"),
            ("failures", "Failures and errors"),
            ("noVerdict", "Those without a verdict"),
        ],
        help_text="Only a random sample measures a judge fairly, and corrects the run’s pass rate.",
    )
    size = forms.IntegerField(label="At most", initial=50)


class DecisionForm(Form):
    note = TextArea(rows=2)
    corrected_output = AnswerArea(rows=3, label="Corrected expected output")
    dataset_id = forms.ChoiceField(label="It becomes a case of", required=False)
    always_add = forms.BooleanField(label="Add it without a correction too", required=False)

    def body(self) -> JSONObject:
        """The posted values as JSON for `actions.Decision`, with keys in camelCase."""
        body = super().body()
        always_add = body.pop("alwaysAdd")
        if not always_add and "correctedOutput" not in body:
            body.pop("datasetId", None)
        return body | {"label": self.data.get("label")}


@page(get="evaluations.view", post="evaluations.review")
def queue(request: HttpRequest, actor: Member) -> HttpResponse:
    if request.method == "POST":
        return _open_next_item(request, actor, None)
    origin = _origin(request)
    waiting = open_items(actor, origin)
    waiting_count = waiting.count()
    labelled_count = items_from(actor, origin).filter(labelled_at__isnull=False).count()
    status = request.GET.get("status") or ("open" if waiting_count else "labelled")
    query = ItemFilter.parse(filters(request, *ORIGIN_KEYS) | {"status": status})
    context = {
        "query": query,
        "origin_query": _origin_query(request),
        "waiting": waiting_count,
        "labelled": labelled_count,
        "newest_id": waiting.values_list("id", flat=True).last(),
        "rows": paginate(request, find_items(actor, query), waiting_count if status == "open" else labelled_count),
        "last": _just_labelled(request, actor),
        "sources": SOURCES,
        "runs": runs_with_items(actor, origin.run_id),
        "agents": actor.rows(Agent).order_by("name").values_list("id", "name"),
        "datasets": actor.rows(Dataset).order_by("name").values_list("id", "name"),
    }
    return render(request, "evals/review/queue.html", context)


@page(post="evaluations.review")
def remove(request: HttpRequest, actor: Member) -> HttpResponse:
    """Removes the ticked answers or, with `upTo`, all that the page counted."""
    up_to = request.POST.get("upTo")
    chosen = {"all": True, "upTo": up_to} if up_to else {"ids": request.POST.getlist("ids")}
    result = actions.remove_items(actor, actions.Removal.parse({**filters(request, *ORIGIN_KEYS), **chosen}))
    message = f"Answers removed from the queue: {result.removed:,}."
    if result.held:  # the number of answers that another reviewer has reserved
        message += f" Left, because someone is reviewing them: {result.held:,}."
    messages.success(request, message)
    return redirect(_queue_url(actor) + _origin_query(request))


@page(get="evaluations.view", post="evaluations.review")
def item(request: HttpRequest, actor: Member, item_id: UUID) -> HttpResponse:
    # INPUT_NAME is the hidden input that records what the page showed, so this post comes from the item's own page.
    was_opened = INPUT_NAME in request.POST
    if was_opened and not actor.rows(ReviewItem).filter(id=item_id).exists():
        return _report_removed(request, actor, item_id)
    item = actor.fetch(ReviewItem, id=item_id)
    action = request.POST.get("action")
    was_open = item.label is None
    form = DecisionForm.of(request)
    cast(AnswerArea, form.fields["corrected_output"]).stored = item.corrected
    # An item with a `result` comes from an evaluation, and has its case already. Others may become a case.
    datasets = [] if item.result else datasets_for_correction(actor, item)
    form.offer("dataset_id", [(dataset.id, dataset.name) for dataset in datasets])
    # A member who may not replace the label skips the check for changes made meanwhile. That check would ask them to
    # submit again, in vain. `actions.decide` refuses them instead, and says why.
    check_for_changes = not form.is_bound or actions.may_label(actor, item)
    edit = form.edits([item], lambda: _stored_values(item) if check_for_changes else {})
    if action == "skip":
        return _open_next_item(request, actor, item_id)
    if action == "drop":
        with suppress(ChangedMeanwhile):  # the form shows what changed
            with edit.unchanged():
                actions.drop_item(actor, item)
            return _open_next_item(request, actor, item_id) if was_open else go("review", actor)
    elif form.submit(lambda body: actions.decide(actor, item, actions.Decision.parse(body))):
        return _open_next_item(request, actor, item.id, labelled=True) if was_open else redirect(item)

    # Fetched again: a label that was refused is still set on the old instance, and would reveal the verdict.
    item = actor.fetch(ReviewItem, id=item_id)
    context = {
        "item": item,
        "form": form,
        "is_held_by_another": actions.is_held_by_another(actor, item),
        "has_datasets": bool(datasets),
        "turns": case_parts_of(item.job).turns,
        "simulation": simulation_in(item.job.spans),
        "conversation": turns_in(item.job.spans),
        "spans": waterfall(item.job),
        "labels": Label,
        "origin_query": _origin_query(request),
        "waiting": open_items(actor, _origin(request)).count(),
        "last": _just_labelled(request, actor),
    }
    return render(request, "evals/review/item.html", context)


def _report_removed(request: HttpRequest, actor: Member, item_id: UUID) -> HttpResponse:
    """For an item that left the queue while its page was open. A label cannot be saved, so its text is shown."""
    if request.POST.get("action") in ("skip", "drop"):
        return _open_next_item(request, actor, item_id)
    context = {"form": DecisionForm.of(request), "origin_query": _origin_query(request)}
    return render(request, "evals/review/removed.html", context, status=404)


@page(get="evaluations.review", post="evaluations.review")
def from_run(request: HttpRequest, actor: Member, run_id: UUID) -> HttpResponse:
    run = actor.fetch(Run, id=run_id)
    form = QueueFromRunForm.of(request)
    drawn_before = run.sampled_cases.count()
    queued = form.submit(lambda body: queueing.queue_from_run(actor, run, queueing.FromRun.parse(body)))
    if queued == 0 and run.sampled_cases.count() > drawn_before:
        messages.success(request, "The sample is drawn. All of its answers were queued or labelled already.")
        return leave_dialog(request, run.get_absolute_url())
    if queued == 0:
        form.add_error("pick", "This run has no such answer that is not queued or labelled already.")
    if queued:
        return _report_queued(request, actor, queued, f"?runId={run.id}")
    return render(request, "evals/review/from_run.html", {"run": run, "form": form})


@page(post="evaluations.review")
def from_jobs(request: HttpRequest, actor: Member) -> HttpResponse:
    data = queueing.FromJobs.parse({"jobIds": request.POST.getlist("job")})
    return _report_queued(request, actor, queueing.queue_jobs(actor, data))


def _report_queued(request: HttpRequest, actor: Member, count: int, query: str = "") -> HttpResponse:
    messages.success(request, f"Answers added to the queue: {count:,}." if count else "That was queued already.")
    return leave_dialog(request, _queue_url(actor) + query)


def _open_next_item(request: HttpRequest, actor: Member, after: UUID | None, *, labelled: bool = False) -> HttpResponse:
    """Reserves the next free item after the one with the id `after`, and redirects to it or else to the queue.

    With `labelled`, the next page is told which item has just got its label.
    """
    data = actions.Next.parse({**filters(request, *ORIGIN_KEYS), "after": after})
    next_item = actions.take_next(actor, data)
    if not next_item and not after and open_items(actor, data).exists():
        messages.success(request, "Others are reviewing the answers that are left.")
    url = next_item.get_absolute_url() if next_item else _queue_url(actor)
    return redirect(url + _origin_query(request, **({"after": str(after)} if labelled else {})))


def _queue_url(actor: Member) -> str:
    return reverse("review", args=[actor.workspace_id])


def _origin(request: HttpRequest) -> Origin:
    return Origin.parse(filters(request, *ORIGIN_KEYS))


def _origin_query(request: HttpRequest, **more: str) -> str:
    """The queue's filters as the end of an address. They go along from item to item."""
    query = urlencode(filters(request, *ORIGIN_KEYS) | more)
    return f"?{query}" if query else ""


def _stored_values(item: ReviewItem) -> Values:
    """The item's values by which the form notices that someone else changed it in the meantime."""
    return {
        "Label": f"{item.label}, by {item.labelled_by}" if item.label else "none",
        "note": item.note,
        "corrected_output": "" if item.corrected is None else AnswerArea().to_text(item.corrected),
        "dataset_id": item.dataset_id,
    }


def _just_labelled(request: HttpRequest, actor: Member) -> ReviewItem | None:
    after = actions.Next.parse(filters(request, "after")).after
    own_labels = actor.rows(ReviewItem).filter(label__isnull=False, labelled_by=actor.user.email)
    return own_labels.filter(id=after).first() if after else None
