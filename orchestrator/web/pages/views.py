"""What every page shares: who may see it, how it is rendered, and how a refusal is shown."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid, NotFound, Refusal
from orchestrator.text import jsontext
from orchestrator.web.pages.conflicts import ChangedMeanwhile, DeletedMeanwhile
from orchestrator.web.pages.wording import with_labels

View = Callable[..., HttpResponseBase]
ROWS_PER_PAGE = 50
COUNTED_AHEAD = 5000


def page(**permissions: str) -> Callable[[View], View]:
    """Name the permission that each method needs: `@page(get="agents.view", post="agents.edit")`.

    The view is called with the acting member in place of the URL's workspace id.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def respond(request: HttpRequest, workspace_id: UUID, **arguments: Any) -> HttpResponseBase:
            if not request.user.is_authenticated:
                return _ask_to_sign_in(request, has_page="get" in permissions)
            permission = permissions.get(str(request.method).lower())
            if permission is None:
                return HttpResponseNotAllowed([method.upper() for method in permissions])
            try:
                actor = _find_actor(request, workspace_id)
                actor.require(permission)
                return view(request, actor, **arguments)
            except Refusal as refusal:
                return show_refusal(request, refusal)

        return respond

    return decorate


def _ask_to_sign_in(request: HttpRequest, *, has_page: bool) -> HttpResponse:
    """Signing in leads back to this address. If it only takes a button's POST, it leads to the page with the button."""
    if request.method == "POST":
        messages.warning(request, "Your sign-in had ended, so nothing was done. Sign in, then try again.")
    if is_htmx(request):
        return HttpResponseClientRefresh()
    return redirect_to_login(request.get_full_path() if has_page else _previous_page(request))


def render(request: HttpRequest, template: str, context: Mapping[str, Any], status: int = 200) -> HttpResponse:
    html = render_to_string(template, {"actor": getattr(request, "actor", None), **context}, request)
    response = HttpResponse(jsontext.displayable(html), status=status)
    response["Cache-Control"] = "no-store"
    return response


def show_refusal(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    message = with_labels(refusal.message)  # names settings by their fields' labels, in place of their API keys
    if is_htmx(request):
        response = HttpResponse(jsontext.encodable(message), "text/plain; charset=utf-8", refusal.status)
        if isinstance(refusal, ChangedMeanwhile | DeletedMeanwhile):
            response["HX-Trigger"] = "changed"  # so that the page shows what is stored now
        return response
    if request.method == "POST" and isinstance(refusal, Conflict | Invalid):
        messages.error(request, message)
        return go_back(request)
    return render(request, "refusal.html", {"refusal": refusal}, refusal.status)


def go(name: str, actor: Member | None = None, *arguments: object) -> HttpResponse:
    """Redirects to a named route. With an actor, it is a route of their workspace."""
    if actor is None:
        return redirect(reverse(name))
    return redirect(reverse(name, args=[actor.workspace_id, *arguments]))


def leave_dialog(request: HttpRequest, url: str) -> HttpResponse:
    return HttpResponseClientRedirect(url) if is_htmx(request) else redirect(url)


def changed(request: HttpRequest, subject: Any, *, close: bool = False, reload: bool = False) -> HttpResponse:
    """Replies to a saved edit, so that the page which sent it refreshes its content in place.

    `close` also closes the dialog. `reload` reloads the whole page instead, so that it can show a message. Without
    htmx, or from the form's own page, it redirects to the page of `subject`, the thing that was edited.
    """
    if not is_htmx(request) or urlsplit(request.headers.get("HX-Current-URL", "")).path == request.path:
        return leave_dialog(request, subject.get_absolute_url())  # the form was a page of its own
    if reload:
        return HttpResponseClientRefresh()
    return HttpResponse(status=204, headers={"HX-Trigger": "changed, dismiss" if close else "changed"})


def go_back(request: HttpRequest) -> HttpResponse:
    return redirect(_previous_page(request))


def _previous_page(request: HttpRequest) -> str:
    origin = request.headers.get("Referer", "")
    return origin if url_has_allowed_host_and_scheme(origin, request.get_host()) else reverse("home")


def is_htmx(request: HttpRequest) -> bool:
    return bool(getattr(request, "htmx", False))


def paginate(request: HttpRequest, rows: Any, known_count: int | None = None, first_shown: int = 1) -> Page[Any]:
    paginator = Paginator(rows, ROWS_PER_PAGE)
    if known_count is not None:
        paginator.count = known_count
    number = request.GET.get("page", first_shown)
    return paginator.get_page(paginator.num_pages if number == "last" else number)


class PartlyCountedPage(Page[Any]):
    has_more = False  # True if counting stopped before the end of the list


def paginate_unbounded(request: HttpRequest, rows: QuerySet[Any], ahead: int = COUNTED_AHEAD) -> PartlyCountedPage:
    """Returns a page of a list that may have millions of rows. It counts only so many rows past that page."""
    asked_for = request.GET.get("page", "")
    page_number = int(asked_for) if asked_for.isdecimal() and len(asked_for) < 9 else 0
    count_limit = ahead + ROWS_PER_PAGE * page_number
    count = rows.values("pk").order_by()[:count_limit].count()
    plain_page = paginate(request, rows, count)
    counted_page = PartlyCountedPage(plain_page.object_list, plain_page.number, plain_page.paginator)
    counted_page.has_more = count == count_limit
    return counted_page


def filters(request: HttpRequest, *names: str) -> dict[str, str]:
    """Returns these query parameters, without the empty ones that a form's "All" choice sends."""
    return {name: request.GET[name] for name in names if request.GET.get(name, "").strip()}


def _find_actor(request: HttpRequest, workspace_id: UUID) -> Member:
    """Returns the user's membership of this workspace, and puts it and their others on the request, for the menu."""
    own_memberships = Member.objects.filter(user=request.user.pk).select_related("workspace__tenant", "user")
    memberships = list(own_memberships.order_by("workspace__tenant__name", "workspace__name"))
    actor = next((member for member in memberships if member.workspace_id == workspace_id), None)
    if actor is None:
        raise NotFound("No such workspace.")
    vars(request).update(actor=actor, memberships=memberships)
    return actor
