"""The page that charts and lists end users' feedback on production runs."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from agents.definitions.models import Agent
from evals.pages.charts import Chart, as_floats
from evals.pages.monitoring import PERIOD_LABELS, time_labels
from evals.production.feedback_series import (
    FeedbackBucket,
    FeedbackPeriod,
    commonest_names,
    feedback_buckets,
    feedback_in,
)
from evals.review.queueing import queue_from_feedback
from orchestrator.access.workspaces.models import Member
from orchestrator.text.figures import percent
from orchestrator.web.pages.views import filters, go, page, paginate_unbounded, render


@page(get="jobs.view", post="evaluations.review")
def feedback(request: HttpRequest, actor: Member) -> HttpResponse:
    agent = actor.fetch(Agent, key=request.GET["agent"]) if request.GET.get("agent") else None
    query = FeedbackPeriod.parse(filters(request, "period", "name") | {"agentId": agent.id if agent else None})
    names = commonest_names(actor, query)
    if query.name is None and names:
        commonest, _ = names[0]
        query = query.model_copy(update={"name": commonest})
    if request.method == "POST":
        return _send_to_review(request, actor, query)
    buckets = feedback_buckets(actor, query)
    listed = feedback_in(actor, query).select_related("job").defer("job__spans", "job__output", "job__error")
    only_negative = bool(request.GET.get("negative"))
    context = {
        "agent": agent,
        "query": query,
        "periods": PERIOD_LABELS,
        "names": names,
        "count": sum(bucket.count for bucket in buckets),
        "negative": sum(bucket.negative for bucket in buckets),
        "charts": _charts(buckets),
        "labels": time_labels([bucket.start for bucket in buckets], query.period),
        "only_negative": only_negative,
        "rows": paginate_unbounded(request, listed.filter(is_negative=True) if only_negative else listed),
    }
    return render(request, "evals/feedback/feedback.html", context)


def _send_to_review(request: HttpRequest, actor: Member, query: FeedbackPeriod) -> HttpResponse:
    queued = queue_from_feedback(actor, query)
    messages.success(request, f"Answers added to the queue: {queued:,}." if queued else "None was left to add.")
    return go("review", actor)


def _charts(buckets: list[FeedbackBucket]) -> list[Chart]:
    counts = as_floats(bucket.count for bucket in buckets)
    ratings = Chart("Ratings", _number, [*counts, 2])  # the axis reaches 2, so that its middle is a whole number
    ratings.add("All", "busy", counts)
    ratings.add("Negative", "bad", as_floats(bucket.negative for bucket in buckets))

    means = [bucket.mean for bucket in buckets]
    known_means = [mean for mean in means if mean is not None]
    if known_means and min(known_means) >= 0:  # an axis starts at 0
        average = Chart("Average", _number, means)
        average.add("Of the values", "busy", means)
        return [ratings, average]
    shares = [bucket.negative / bucket.count if bucket.count else None for bucket in buckets]
    negative = Chart("Negative", percent, [], top=1)
    negative.add("Share of ratings", "bad", shares)
    return [ratings, negative]


def _number(value: float) -> str:
    return f"{round(value, 2):,g}"
