"""The dialog that schedules runs of a dataset."""

from contextlib import suppress
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from pydantic.alias_generators import to_camel, to_snake

from evals.datasets.models import Dataset
from evals.pages.runs.forms import RunForm
from evals.pages.runs.metric_fields import MetricGatesForm, limit_values
from evals.production.schedules import actions
from evals.production.schedules.models import Schedule
from orchestrator.access.workspaces.models import Member
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.conflicts import ChangedMeanwhile, Values
from orchestrator.web.pages.views import leave_dialog, page, render

HOURS_AT_FIRST = 24
OPTIONS_IN_FORM = ("min_pass_score", "max_regressions", "max_cost")


class ScheduleForm(MetricGatesForm):
    every_hours = forms.IntegerField(label="Hours between runs")
    next_run_at = forms.DateTimeField(
        label="Next run (UTC)",
        required=False,
        help_text="Left empty, now.",
        widget=forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M"),
    )
    min_pass_score = RunForm.base_fields["min_pass_score"]
    max_regressions = RunForm.base_fields["max_regressions"]
    max_cost = RunForm.base_fields["max_cost"]
    fail_fast = RunForm.base_fields["fail_fast"]
    accept_drift = forms.BooleanField(label="Accept today’s results: make the newest run the baseline", required=False)


@page(get="evaluations.create", post="evaluations.create")
def schedule(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    runs_url = reverse("dataset-runs", args=[actor.workspace_id, dataset.id])
    form = ScheduleForm.of(request)
    form.offer_metrics(_metrics_of(dataset))
    # The form shows the stored values. Saving and removing are refused if someone has changed them in the meantime.
    edit = form.edits([actor.workspace], lambda: _stored_values(dataset))

    def save(body: JSONObject) -> Schedule:
        # Options that only the API can set are kept. An empty "Most regressions" means no limit, not the default of 0.
        setting = actions.ScheduleSetting.parse(_other_options(dataset) | {"maxRegressions": None} | body)
        return actions.set_schedule(actor, dataset, setting)

    if request.POST.get("action") == "remove":
        with suppress(ChangedMeanwhile), edit.unchanged():  # the form shows what changed
            actions.remove_schedule(actor, actor.fetch(Schedule, dataset=dataset))
            messages.success(request, "The schedule is removed.")
            return leave_dialog(request, runs_url)
    elif form.submit(save):
        return leave_dialog(request, runs_url)
    context = {"dataset": dataset, "form": form, "schedule": _schedule_of(dataset)}
    return render(request, "evals/datasets/schedule.html", context)


def _schedule_of(dataset: Dataset) -> Schedule | None:
    return Schedule.objects.filter(dataset=dataset).first()


def _metrics_of(dataset: Dataset) -> list[str]:
    """The dataset's metrics, and any that the schedule still limits though they are gone."""
    current = _schedule_of(dataset)
    limited = current.options.get("metricGates") if current else None
    return [*(dataset.newest.metrics if dataset.newest else ()), *(limited or ())]


def _other_options(dataset: Dataset) -> JSONObject:
    """The stored options that the form has no field for."""
    current = _schedule_of(dataset)
    options = current.options if current else {}
    return {
        key: value
        for key, value in options.items()
        if to_snake(key) not in (*OPTIONS_IN_FORM, "metric_gates", "fail_fast")
    }


def _stored_values(dataset: Dataset) -> Values:
    """The stored values by the names of their fields. "Schedule" has no field, and is a label for people to read."""
    current = _schedule_of(dataset)
    options: JSONObject = current.options if current else {"maxRegressions": 0}
    return {
        "Schedule": "Set" if current else "Not set",
        "every_hours": current.every_hours if current else HOURS_AT_FIRST,
        "next_run_at": current.next_run_at if current else None,
        **{name: options.get(to_camel(name)) for name in OPTIONS_IN_FORM},
        "fail_fast": options.get("failFast", False),
        **limit_values(options.get("metricGates"), _metrics_of(dataset)),
    }
