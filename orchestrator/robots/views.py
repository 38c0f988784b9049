from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse

from orchestrator.jobs.models import Job
from orchestrator.pages.views import page, render
from orchestrator.robots.queries import robots_up
from orchestrator.workspaces.models import Member


@page(get="jobs.view")
def robots(request: HttpRequest, actor: Member) -> HttpResponse:
    waiting = Job.objects.filter(status=Job.Status.QUEUED).aggregate(
        ours=Count("id", filter=Q(workspace=actor.workspace_id))
    )["ours"]
    return render(request, "robots/list.html", {"robots": list(robots_up()), "waiting": waiting})
