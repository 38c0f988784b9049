"""An agent's production page, and the dialog for its monitor, which scores a sample of its production runs.

A "run" here is one production job, and not an evaluation. A `Bucket` has the totals of those in one stretch of time,
and is one column of a chart.
"""

from contextlib import suppress
from datetime import datetime

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from agents.definitions.models import Agent
from evals.pages.charts import Chart, as_floats, column, cost_label
from evals.pages.editor.builder import Builder, Suggestions, tool_names
from evals.pages.editor.values import Unreadable
from evals.production.monitoring import actions
from evals.production.monitoring.models import Monitor
from evals.production.monitoring.queries import failures_since
from evals.production.monitoring.series import Bucket, Period, buckets_of, total_of
from orchestrator.access.workspaces.models import Member
from orchestrator.text.figures import percent
from orchestrator.web.pages.conflicts import Values
from orchestrator.web.pages.formats import duration
from orchestrator.web.pages.forms import Form
from orchestrator.web.pages.views import filters, leave_dialog, page, render

FAILURES_SHOWN = 10
FIRST_EVALUATORS = [{"type": "no_sensitive_data"}]  # what a new monitor is offered
PERIOD_LABELS = [("day", "24 hours"), ("week", "7 days"), ("month", "30 days")]
# By period: the format of the labels on the time axis, and how many buckets lie between two labels.
TIME_LABELS = {"day": ("%H:%M", 6), "week": ("%a %Hh", 8), "month": ("%b %d", 7)}


class MonitorForm(Form):
    sample_rate = forms.DecimalField(label="Share of runs to score", initial="0.1", help_text="From 0 to 1.")
    daily_cap = forms.DecimalField(label="Daily cap for judges ($)", initial=1, help_text="Past it, no judge is asked.")
    alert_below = forms.DecimalField(label="Alert below", required=False, help_text="A score from 0 to 1.")
    alert_window = forms.IntegerField(label="Over the latest", initial=20, help_text="Scored runs.")
    enabled = forms.BooleanField(label="Switched on", required=False, initial=True)


@page(get="evaluations.view")
def production(request: HttpRequest, actor: Member, key: str) -> HttpResponse:
    agent = actor.fetch(Agent, key=key)
    period = Period.parse(filters(request, "period")).period
    buckets = buckets_of(agent, period)
    context = {
        "agent": agent,
        "monitor": Monitor.objects.filter(agent=agent).first(),
        "period": period,
        "periods": PERIOD_LABELS,
        "total": total_of(buckets),
        "runs_url": _runs_url(agent, since=_in_url(buckets[0].start)),
        "charts": _charts(agent, buckets),
        "labels": time_labels([bucket.start for bucket in buckets], period),
        "failures": failures_since(agent, buckets[0].start)[:FAILURES_SHOWN],
    }
    return render(request, "evals/monitoring/production.html", context)


@page(get="evaluations.create", post="evaluations.create")
def monitor(request: HttpRequest, actor: Member, key: str) -> HttpResponse:
    agent = actor.fetch(Agent, key=key)
    current = Monitor.objects.filter(agent=agent).first()
    stored_specs = current.evaluators if current else FIRST_EVALUATORS
    form = MonitorForm.of(request)
    builder = Builder.posted(request.POST) if form.is_bound else Builder.showing(stored_specs)
    form.edits([agent], lambda: _stored_values(agent), {"Evaluators": builder.editor})
    if request.POST.get("action") == "save":
        with suppress(Unreadable):  # the builder's rows show why
            specs = {"evaluators": builder.specs(stored_specs)}
            saved = form.submit(
                lambda body: actions.set_monitor(actor, agent, actions.MonitorSetting.parse(body | specs))
            )
            if saved:
                effect = "It scores runs from now on." if saved.enabled else "It is switched off, and scores no runs."
                messages.success(request, f"The monitor is saved. {effect}")
                return leave_dialog(request, saved.get_absolute_url())
    # This is what the builder offers. A monitor has no dataset, so it knows no answer fields and no process's node.
    suggestions = Suggestions(fields=[], tools=tool_names(agent), is_bound=False)
    context = {"agent": agent, "form": form, "builder": builder, "suggested": suggestions}
    return render(request, "evals/monitoring/rule.html", context)


def _stored_values(agent: Agent) -> Values:
    """The monitor's stored values. The form shows them, and refuses to save if someone has changed them since."""
    current = Monitor.objects.filter(agent=agent).first()
    if current is None:
        defaults = {name: field.initial for name, field in MonitorForm.base_fields.items()}
        return {"Monitor": "Not set", **defaults, "Evaluators": FIRST_EVALUATORS}
    in_fields = {name: getattr(current, name) for name in MonitorForm.base_fields}
    return {"Monitor": "Set", **in_fields, "Evaluators": current.evaluators}


def time_labels(starts: list[datetime], period: str) -> list[tuple[str, str]]:
    """The horizontal position and the text of each label on the time axis."""
    time_format, step = TIME_LABELS[period]
    indexes = range(len(starts) - 2, 0, -step)
    return [(column(index, len(starts)), starts[index].strftime(time_format)) for index in indexes]


def _runs_url(agent: Agent, **job_filters: str) -> str:
    return reverse("agent-runs", args=[agent.workspace_id], query={"agent": agent.key, **job_filters})


def _in_url(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M")


def _links(agent: Agent, buckets: list[Bucket], **job_filters: str) -> list[str]:
    """For each bucket, the address of the list of its runs."""
    length = buckets[1].start - buckets[0].start
    starts = [bucket.start for bucket in buckets]
    return [_runs_url(agent, since=_in_url(start), until=_in_url(start + length), **job_filters) for start in starts]


def _charts(agent: Agent, buckets: list[Bucket]) -> list[Chart]:
    # A chart's axis ends at `top`, or above the values that it is given. "busy", "warn" and "quiet" name colours.
    score_chart = Chart("Score", percent, [], top=1)
    scores = [bucket.score for bucket in buckets]
    score_chart.add("Average of the sample", "busy", scores, links=_links(agent, buckets, minScore="0"))

    error_rates = [bucket.error_rate for bucket in buckets]
    error_chart = Chart("Errors", percent, error_rates)
    error_chart.add("Share of all runs", "warn", error_rates, links=_links(agent, buckets, status="failed"))

    all_runs = _links(agent, buckets)
    slowest = as_floats(bucket.most_seconds for bucket in buckets)
    latency_chart = Chart("Latency", duration, slowest)
    latency_chart.add("Slowest", "quiet", slowest, links=all_runs)
    latency_chart.add("Mean", "busy", as_floats(bucket.mean_seconds for bucket in buckets), links=all_runs)

    costs = as_floats(bucket.cost for bucket in buckets)
    cost_chart = Chart("Cost", cost_label, costs)
    cost_chart.add("Of the agent", "busy", costs, links=all_runs)
    return [score_chart, error_chart, latency_chart, cost_chart]
