from django.http import HttpRequest, HttpResponse

from orchestrator.audit.queries import AREAS, AuditFilter, find_events
from orchestrator.pages.views import filters, page, paginate, render
from orchestrator.workspaces.models import Member


@page(get="audit.view")
def events(request: HttpRequest, actor: Member) -> HttpResponse:
    query = AuditFilter.parse(filters(request, "action", "search"))
    context = {"query": query, "areas": sorted(AREAS), "rows": paginate(request, find_events(actor, query))}
    return render(request, "settings/audit.html", context)
