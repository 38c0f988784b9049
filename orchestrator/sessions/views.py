"""The page that shows a session as a conversation."""

from dataclasses import dataclass

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from orchestrator.access.workspaces.models import Member
from orchestrator.jobs.models import Job
from orchestrator.sessions.queries import Turn, as_turns, fetch_session
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.queries import traces_of
from orchestrator.traces.spans import Span
from orchestrator.web.pages.views import ROWS_PER_PAGE, page, paginate, render

TOOL_CALLS_SHOWN = 30  # of one turn


@dataclass(frozen=True)
class ShownTurn:
    turn: Turn
    question: str | None  # None if the inputs are more than a message
    tool_calls: list[Span]
    further_tool_calls: int


@page(get="jobs.view")
def session(request: HttpRequest, actor: Member) -> HttpResponse:
    all_jobs = fetch_session(actor, request.GET.get("id", ""))
    rows = paginate(request, all_jobs, first_shown=_page_with_turn(all_jobs, request.GET.get("turn")))
    jobs = list(rows)
    traces = traces_of(jobs, outlines=True)
    turns = []
    for turn in as_turns(jobs):
        calls = traces[turn.job.id].tool_calls
        further = max(len(calls) - TOOL_CALLS_SHOWN, 0)
        turns.append(ShownTurn(turn, _question(turn.job.inputs), calls[:TOOL_CALLS_SHOWN], further))
    context = {
        "session_id": jobs[0].session,
        "first": jobs[0],
        "end_user": next((job.end_user for job in jobs if job.end_user), None),
        "rows": rows,
        "turns": turns,
    }
    return render(request, "orchestrator/sessions/session.html", context)


def _page_with_turn(jobs: QuerySet[Job], job_id: str | None) -> int:
    if job_id is None:
        return 1
    ids = [str(one) for one in jobs.values_list("id", flat=True)]
    return ids.index(job_id) // ROWS_PER_PAGE + 1 if job_id in ids else 1


def _question(inputs: JSONObject) -> str | None:
    """What the user wrote: the only input if it is text, or its last message if it is a chat."""
    if len(inputs) != 1:
        return None
    (value,) = inputs.values()
    if isinstance(value, list) and value and isinstance(value[-1], dict) and value[-1].get("role") == "user":
        value = value[-1].get("content")
    return value if isinstance(value, str) else None
