"""The middleware that makes each submission of a page's form take effect once, also in the Django admin.

A submission is known by its key, its address and what it holds. So a form that was mended is a new submission.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.middleware.csrf import CSRF_TOKEN_LENGTH

from orchestrator.errors import Conflict, Refusal, Unavailable
from orchestrator.robots.database_retries import DATABASE_AWAY
from orchestrator.web.idempotency.keys import RequestKey, form_content
from orchestrator.web.idempotency.once import Caller, respond_once
from orchestrator.web.pages import conflicts, unsaved_text
from orchestrator.web.pages.views import is_htmx, render

View = Callable[[HttpRequest], HttpResponseBase]

# static/submissions.js sends the key in this header with htmx, and in this field with a plain form.
KEY_HEADER = "Submission-Key"
KEY_FIELD = "submission-key"
CSRF_FIELD = "csrfmiddlewaretoken"
# A script or a live update can change these hidden fields between two copies of a submission. They hold the CSRF
# token, the stored values that the page showed, and the version of the unsaved text that the browser keeps.
IGNORED_FIELDS = (CSRF_FIELD, conflicts.INPUT_NAME, unsaved_text.VERSION_FIELD)


@dataclass(frozen=True)
class Browser(Caller):
    """A browser, known by its session and CSRF cookies. Signing in changes both, and signing out ends the session.

    Its `name` is made of the two. A stored reply is sent only to the browser that made the request.
    """

    cookies: Mapping[str, str]

    def name_after(self, response: HttpResponse) -> str:
        """Returns the name that the browser will have once it has taken this reply's cookies."""
        new_cookies = {name: cookie.value for name, cookie in response.cookies.items()}
        return _browser_name({**self.cookies, **new_cookies})


def submit_once(get_response: View) -> View:
    """This middleware comes before those for sessions, CSRF and messages, so that a stored reply has their cookies."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        key = _key_of(request)
        if not key:
            return get_response(request)
        content = form_content(request.POST, request.FILES, ignored=IGNORED_FIELDS)
        browser = Browser(_browser_name(request.COOKIES), request.COOKIES)
        # The content is made part of the key. Passed as `content`, a changed form would be refused for reusing a key.
        request_key = RequestKey.derive(
            ["page", key, request.get_full_path(), content], content=None, path=request.path
        )
        try:
            return respond_once(request_key, browser, lambda: get_response(request))
        except Conflict as refusal:
            return _show(request, refusal)
        except DATABASE_AWAY:
            return _show(request, Unavailable())

    return middleware


def _key_of(request: HttpRequest) -> str:
    """Returns the key of a form's submission, or "" for any other request."""
    if request.method != "POST" or request.path.startswith("/api/"):
        return ""
    if settings.CSRF_COOKIE_NAME not in request.COOKIES:
        return ""  # it is no browser, or it will fail the CSRF check
    if is_htmx(request):
        return request.headers.get(KEY_HEADER, "")
    # Django masks the CSRF token anew for each page. So it serves as the key where no script runs, as in the admin.
    csrf_token = request.POST.get(CSRF_FIELD, "")
    masked_token = csrf_token if len(csrf_token) == CSRF_TOKEN_LENGTH else ""
    return request.POST.get(KEY_FIELD) or masked_token


def _browser_name(cookies: Mapping[str, str]) -> str:
    return f"{cookies.get(settings.SESSION_COOKIE_NAME, '')} {cookies.get(settings.CSRF_COOKIE_NAME, '')}"


def _show(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    if is_htmx(request):
        return HttpResponse(refusal.message, "text/plain; charset=utf-8", refusal.status)
    return render(request, "refusal.html", {"refusal": refusal}, refusal.status)
