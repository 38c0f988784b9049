import re

from tests.orchestrator.access.test_accounts import post_form
from tests.support.api import numbered


def details(api, action):
    return api.all(f"/audit-events?action={action}")[0]["details"].splitlines()


def test_the_page_offers_every_area_that_the_log_has(api, world, new_workspace):
    form = {"name": "Renamed", "max_concurrency": 20, "max_import_cases": 50_000}
    post_form(new_workspace(administrator=True).browser, f"/admin/orchestrator/workspace/{api.id}/change/", form)
    offered = set(re.findall(r'<option value="(\w+)"', api.html("/settings/audit")))
    assert offered == {event["action"].partition(".")[0] for event in api.all("/audit-events")}
    assert offered >= {"webhook", "monitor", "schedule", "admin"}
    page = api.html("/settings/audit?action=admin")
    assert "Name: Finance → Renamed<br>Max concurrency: 10 → 20" in page
    assert "webhook.created" not in page


def test_limits_are_shown_as_words_also_in_entries_of_the_first_release(api):
    from orchestrator.models import AuditEvent

    old_subject = "{'maxConcurrency': 7, 'traceRetentionDays': None}"
    AuditEvent.objects.create(workspace_id=api.id, email=api.email, action="settings.changed", subject=old_subject)
    api.patch("/settings", {"maxConcurrency": 10, "traceRetentionDays": 30})
    assert details(api, "settings") == ["Trace retention days: none → 30"]
    assert len(api.all("/audit-events?search=retention days&action=settings")) == 1
    page = api.html("/settings/audit?action=settings")
    assert "Max concurrency: 7<br>Trace retention days: none" in page
    assert "maxConcurrency" not in page


def test_changes_show_their_values_and_no_secret(api, serve):
    server = serve("OK")
    webhook = api.post("/webhooks", {"name": "Hook", "url": server.url})
    api.patch(f"/webhooks/{webhook['id']}", {"url": f"{server.url}/hush", "enabled": False})
    assert details(api, "webhook") == ["Url: changed", "Enabled: yes → no"]

    connection = api.connection(server)
    api.patch(f"/connections/{connection['id']}", {"baseUrl": f"{server.url}/v2?key=hush", "apiKey": "hush"})
    assert details(api, "connection") == [f"Base url: {server.url}/v1 → {server.url}/v2?…", "Key: changed"]

    config = {"kind": "http", "url": server.url, "headers": {"X-Key": "hush"}, "timeoutSeconds": 5}
    agent = api.agent(config)
    changed_config = config | {"url": f"{server.url}/hush", "timeoutSeconds": 9}
    api.put(f"/agents/{agent['key']}", {"revision": 1, "name": "New", "config": changed_config})
    assert set(details(api, "agent")) == {
        "Config ▸ url: changed",
        "Headers: changed",
        "Config ▸ timeout seconds: 5 → 9",
        f"Name: {agent['name']} → New",
    }

    api.patch(api.dataset([])["path"], {"agentId": agent["id"], "archived": True})
    assert set(details(api, "dataset")) == {"Agent: none → New", "Archived: no → yes"}
    assert "hush" not in str(api.all("/audit-events"))


def test_monitors_and_schedules_show_their_settings(api, world):
    assert {"Sample rate: 0.1", "Daily cap: 1", "Evaluators: no_sensitive_data"} <= set(details(api, "monitor"))
    assert {"Every hours: 24", "Max regressions: 0"} <= set(details(api, "schedule"))


def test_overwriting_someone_elses_label_is_logged(api, serve, new_member):
    run = api.evaluate(api.http_agent(serve("OK")), numbered(2))
    reviewer = new_member(api, "reviewer")
    path = f"/evaluations/runs/{run['id']}/labels"
    for label in ("wrong", "right"):  # changing one's own label is not logged
        reviewer.post(path, {"labels": [{"name": f"case-{n}", "label": label} for n in range(2)]})
    assert api.all("/audit-events?action=label.overwritten") == []

    api.post(path, {"labels": [{"name": "case-0", "label": "wrong"}]})
    (theirs,) = [item for item in api.all("/review/items") if item["labelledBy"] == reviewer.email]
    api.put(f"/review/items/{theirs['id']}", {"label": "wrong"})
    events = api.all("/audit-events?action=label.overwritten")
    assert [(event["email"], event["subject"], event["details"]) for event in events] == [
        (api.email, f"case-{n}, labelled by {reviewer.email}", "Label: right → wrong") for n in (1, 0)
    ]
