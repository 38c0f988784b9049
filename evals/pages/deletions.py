"""The dialog that confirms a deletion, and the settings page that lists deletions and starts those of a person."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from evals.deleting.actions import SECONDS_IN_THE_REQUEST, start_deletion
from evals.deleting.finding import Target, find
from evals.deleting.models import Deletion
from evals.deleting.preview import preview
from evals.deleting.progress import carry_out
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict
from orchestrator.web.pages.conflicts import ChangedMeanwhile, unchanged
from orchestrator.web.pages.views import leave_dialog, page, paginate, render

_TARGET_KEYS = ("runId", "datasetId", "caseName", "traceId", "sessionId", "userId")


@page(get="data.delete")
def deletions(request: HttpRequest, actor: Member) -> HttpResponse:
    rows = paginate(request, actor.rows(Deletion).order_by("-id"))
    needs_wipe = actor.rows(Deletion).filter(status=Deletion.Status.NEEDS_WIPE).exists()
    context = {"rows": rows, "needs_wipe": needs_wipe, "polling": any(row.is_active for row in rows)}
    return render(request, "evals/deletions/list.html", context)


@page(get="data.delete", post="data.delete")
def confirm(request: HttpRequest, actor: Member) -> HttpResponse:
    """Shows what would go. If that has changed by the time of the click, it is shown again and nothing is deleted."""
    target = Target.parse({key: request.GET[key] for key in _TARGET_KEYS if key in request.GET})
    found = find(actor, target)
    shown = preview(found)
    problem = shown.obstacle
    if request.method == "POST":
        try:
            with unchanged(request.POST, [actor.workspace], lambda: {"goes": shown.goes}):
                deletion = start_deletion(actor, found, shown.goes)
        except ChangedMeanwhile:
            problem = "What would go has changed since you opened this. Nothing was deleted. Read it again."
        except Conflict as refusal:
            problem = refusal.message
        else:
            carry_out(deletion, SECONDS_IN_THE_REQUEST)
            _announce(request, deletion, target)
            return leave_dialog(request, _page_afterwards(actor, deletion, target))
    context = {"preview": shown, "problem": problem, "target": target}
    return render(request, "evals/deletions/confirm.html", context)


def _announce(request: HttpRequest, deletion: Deletion, target: Target) -> None:
    if deletion.status == Deletion.Status.DELETING:
        messages.success(request, f"Started with {deletion}. A robot does the rest.")
    else:
        messages.success(request, f"{'Erased' if target.case_name else 'Deleted'} {deletion}.")


def _page_afterwards(actor: Member, deletion: Deletion, target: Target) -> str:
    if deletion.status != Deletion.Status.DONE or target.session_id or target.user_id:
        return reverse("deletions", args=[actor.workspace_id])
    if target.case_name:
        return reverse("dataset", args=[actor.workspace_id, target.dataset_id])
    if target.dataset_id:
        return reverse("evaluations", args=[actor.workspace_id])
    return reverse("runs" if target.run_id else "agent-runs", args=[actor.workspace_id])
