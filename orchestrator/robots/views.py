from django.http import HttpRequest, HttpResponse

from orchestrator.jobs.models import Job
from orchestrator.pages.views import page, render
from orchestrator.robots.queries import robots_up
from orchestrator.workspaces.models import Member


@page(get="jobs.view")
def robots(request: HttpRequest, actor: Member) -> HttpResponse:
    waiting = actor.rows(Job).filter(status=Job.Status.QUEUED).count()
    return render(request, "robots/list.html", {"robots": list(robots_up()), "waiting": waiting})
