from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from orchestrator.access.workspaces.models import Member
from orchestrator.calls.cache.actions import clear_cache, contents_of
from orchestrator.web.pages.views import go, page, render


@page(get="evaluations.view", post="evaluations.create")
def cache(request: HttpRequest, actor: Member) -> HttpResponse:
    if request.method == "POST":
        clear_cache(actor)
        messages.success(request, "The cache is empty.")
        return go("cache", actor)
    return render(request, "orchestrator/calls/cache.html", {"contents": contents_of(actor.workspace)})
