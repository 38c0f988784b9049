"""Every form is sent twice, as after a double click or a lost reply, and the second copy changes nothing.

The pages come from the URL configuration, and the forms from the pages. A dialog is a page too, at its own address.
"""

import re
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

import pytest
from django.apps import apps
from django.db.models import Q
from django.urls import URLResolver, get_resolver, resolve

from tests.orchestrator.access.routes import QUERIES
from tests.support.api import agent_node, numbered
from tests.support.scripts import OUTAGE, Script
from tests.support.servers import completion
from tests.support.waiting import until

WORKSPACE = "w/<uuid:workspace_id>/"
# Robots write these in their own time.
MADE_BY_ROBOTS = ("Score", "Opinion", "Share", "PendingCase", "UnindexedJob", "SearchEntry")
CHANGED_BY_ROBOTS = ("Deletion", "Delivery", "Monitor", "Schedule")
WORK_FOR_ROBOTS = {
    "evals.Run": Q(status__in=["queued", "running"]),
    "orchestrator.Job": Q(status__in=["queued", "running"]),
    "evals.Score": Q(outcome="waiting"),
    "evals.Opinion": Q(outcome="waiting"),
    "evals.VariantAnswer": Q(outcome="waiting"),
    "evals.Generation": Q(status="running"),
    "evals.Diagnosis": Q(status="running"),
    "evals.Optimisation": Q(status="running"),
    "evals.OptimisationTask": Q(lease_id__isnull=False),
}

FIND_BUTTONS = """() => [...document.querySelectorAll("button")].flatMap((button, index) => {
  const form = button.type === "submit" ? button.form : null;
  const plainAddress = form?.getAttribute("method") === "post" ? form.getAttribute("action") ?? location.href : null;
  const address = button.getAttribute("hx-post") ?? button.getAttribute("formaction")
    ?? form?.getAttribute("hx-post") ?? plainAddress;
  if (address === null || button.matches(":disabled, .unseen")) return [];
  const asksFirst = button.matches("[data-confirm], [hx-confirm], [data-confirm] *, .danger");
  return [{ index, path: new URL(address, location).pathname, value: button.value, asks_first: asksFirst }];
})"""

FILL_AND_PRESS = """([index, address]) => {
  const button = document.querySelectorAll("button")[index];
  document.querySelectorAll("[data-tick]").forEach((checkbox) => { checkbox.checked = true; });
  for (const field of button.form?.elements ?? []) {
    const isText = field.matches("textarea, input:is(:not([type]), [type=text], [type=email], [type=password])");
    if (!isText || field.value) continue;
    const word = `word${index}x${Date.now()}`;
    if (field.type === "email") field.value = `${word}@example.com`;
    else if (field.type === "password") field.value = "a long enough password";
    else if (/^(base_)?url$/.test(field.name)) field.value = address;
    else if (/^inputs?(_|-|$)/.test(field.name)) field.value = '{"n": 1}';
    else if (field.required || /^(name|label)$/.test(field.name)) field.value = word;
  }
  button.click();
}"""

SEND_EMPTY_FORM = """(action) => {
  const form = Object.assign(document.createElement("form"), { method: "post", action });
  form.append(document.querySelector("[name=csrfmiddlewaretoken]").cloneNode());
  document.body.append(form);
  form.requestSubmit();
}"""


def page_routes(patterns=None, prefix=""):
    """The route of every page, in a workspace or outside. The API and Django's own admin are left out."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(pattern.pattern)
        if route.startswith(("api/", "v1/", "admin", "favicon")):
            continue
        if isinstance(pattern, URLResolver):
            yield from page_routes(pattern.url_patterns, route)
        else:
            yield route


@cache
def path_to_workspace(model, depth=3):
    """The shortest lookup from a model to its workspace, or None if it belongs to none."""
    if model.__name__ == "Workspace":
        return "id"
    relations = [field for field in model._meta.fields if field.is_relation and not field.null and depth]
    paths = {field.name: path_to_workspace(field.related_model, depth - 1) for field in relations}
    return min((f"{name}__{path}" for name, path in paths.items() if path), key=len, default=None)


def stored_rows(workspace_id):
    """All rows of the workspace, once robots have done its work."""
    for name, is_unfinished in WORK_FOR_ROBOTS.items():
        model = apps.get_model(name)
        unfinished = model.objects.filter(is_unfinished, **{path_to_workspace(model): workspace_id})
        until(lambda unfinished=unfinished: not unfinished.exists(), 60)
    rows = {}
    for model in apps.get_models():
        path = path_to_workspace(model)
        if path and model.__name__ not in MADE_BY_ROBOTS:
            columns = ["pk"] if model.__name__ in CHANGED_BY_ROBOTS else []
            rows[model.__name__] = list(model.objects.filter(**{path: workspace_id}).order_by("pk").values(*columns))
    return rows


@dataclass(frozen=True)
class Button:
    page_path: str
    route: str  # where it posts to
    action: str  # its value, without the number of a row or the type to add
    asks_first: bool


class Doubler:
    """Presses buttons in a browser, and sends each request that they make twice."""

    def __init__(self, page, api, server, alter=lambda request: {}):
        self.page = page
        self.api = api
        self.server = server
        self.alter = alter
        self.routes_sent = set()
        self.routes_with_effect = set()
        self.faults = []

    def is_page(self, path):
        """False for a download, a redirect, a part of a page, and a route that only takes a POST."""
        reply = self.page.request.get(self.api.url + path, max_redirects=0)
        return reply.status == 200 and "<main" in reply.text()

    def buttons_on(self, path):
        """Opens the page, and returns the position of each kind of button that sends a POST."""
        self.page.goto(self.api.url + path)
        return {
            Button(path, resolve(one["path"]).route, re.split(r"[:\d]", one["value"])[0], one["asks_first"]): one[
                "index"
            ]
            for one in self.page.evaluate(FIND_BUTTONS)
        }

    def press(self, button):
        index = self.buttons_on(button.page_path).get(button)
        if index is not None:  # an earlier button may have removed it
            self.send_twice(FILL_AND_PRESS, [index, self.server.url])

    def send_twice(self, script, argument):
        held = []
        self.page.route("**", lambda route: held.append(route) if route.request.method == "POST" else route.fallback())
        self.page.evaluate(f"argument => setTimeout(() => ({script})(argument))", argument)
        until(lambda: self.page.wait_for_timeout(5) or held, 10)
        request = held[0].request
        route = resolve(urlsplit(request.url).path).route
        states = [self.state()]
        replies = []
        for _ in range(2):
            reply = held[0].fetch(max_redirects=0, **self.alter(request))
            replies.append((reply.status, reply.headers.get("location"), reply.headers.get("hx-redirect")))
            states.append(self.state())
        held[0].fulfill(status=204)
        self.page.unroute("**")

        before, after_first, after_second = states
        if replies[0][0] != 405:
            self.routes_sent.add(route)
        if after_first != before:
            self.routes_with_effect.add(route)
        changed_again = [name for name in after_first if after_first[name] != after_second[name]]
        if changed_again or replies[0] != replies[1] or replies[0][0] >= 500:
            self.faults.append((route, changed_again, replies))

    def state(self):
        """Webhooks are sent in their own time, so they are counted by their rows and not as calls."""
        rows = stored_rows(self.api.id)
        return rows | {"calls": sum("webhook-id" not in request.headers for request in self.server.requests)}


@pytest.fixture
def tab(chromium, api):
    """A signed-in page that says yes to every question. Refused requests are expected here."""
    context = chromium.new_context()
    page = context.new_page()
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(api.url + api.login_url)
    yield page
    context.close()


def test_no_form_acts_twice(tab, api, world, serve):
    server = serve(completion("OK"))
    agent = api.prompt_agent(server)
    with_outage = api.evaluate(api.http_agent(serve(Script({0: OUTAGE}))), numbered(2))
    arguments = world | {"workspace_id": api.id, "secret": "unknown"}
    arguments["connection_id"] = api.connection(server)["id"]
    arguments["process_id"] = api.process(agent_node(agent))["id"]
    paths = {
        route: "/"
        + re.sub(r"<\w+:(\w+)>", lambda match: str(arguments[match[1]]), route)
        + QUERIES.get(route.removeprefix(WORKSPACE), "").format(**arguments)
        for route in page_routes()
    }
    doubler = Doubler(tab, api, server)

    buttons = {}
    for path in filter(doubler.is_page, [*paths.values(), with_outage["url"]]):
        for button in doubler.buttons_on(path):
            buttons.setdefault((button.route, button.action), button)
    # What removes something asks first, and goes last. The forms of the account can end the session, so they follow.
    last = [buttons.pop((route, action)) for route, action in sorted(buttons) if not route.startswith(WORKSPACE)]
    for button in sorted(buttons.values(), key=lambda button: button.asks_first):
        doubler.press(button)
    # A route whose form no page shows in this workspace gets an empty one.
    tab.goto(api.url + "/account")
    for route, path in paths.items():
        if route not in doubler.routes_sent and route.startswith(WORKSPACE):
            doubler.send_twice(SEND_EMPTY_FORM, path)
    for button in last:
        doubler.press(button)

    assert doubler.faults == []
    # A form that is refused proves little. So many must have acted, and among them those that cost most if repeated.
    assert len(doubler.routes_with_effect) >= 30
    for ending in ("/try", "<key:key>/versions", "/runs/new", "/retry", "/tokens", "/members", "<uuid:webhook_id>"):
        assert any(route.endswith(ending) for route in doubler.routes_with_effect), ending


def test_a_form_that_acts_twice_is_noticed(tab, api, serve):
    def without_key(request):
        """The unmasked CSRF token is accepted, and is no key."""
        token = next(cookie["value"] for cookie in tab.context.cookies() if cookie["name"] == "setpoint_csrf")
        return {"post_data": f"csrfmiddlewaretoken={token}&name=Twice"}

    doubler = Doubler(tab, api, serve("OK"), without_key)
    buttons = doubler.buttons_on(f"{api.pages}/settings/tokens")
    doubler.press(next(button for button in buttons if button.route.endswith("tokens")))
    assert [changed for _, changed, _ in doubler.faults] == [["AuditEvent", "Token"]]
