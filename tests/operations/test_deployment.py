import json
import re
from datetime import timedelta

from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import client, numbered
from tests.support.spans import export, model_span, span


def test_behind_tls_the_deployment_checks_are_clean(installation):
    assert "security.W004" in installation.sp("admin", "check").stderr
    installation.environment["SETPOINT_PUBLIC_URL"] = "https://setpoint.example.com"
    checked = installation.sp("admin", "check")
    assert (checked.returncode, (checked.stdout + checked.stderr).strip()) == (
        0,
        "System check identified no issues (1 silenced).",
    )


def test_probes_metrics_and_logs(installation, serve):
    installation.environment |= {
        "SETPOINT_METRICS_TOKEN": "scrape",
        "SETPOINT_LOG_FORMAT": "json",
        "SETPOINT_LOG_LEVEL": "info",
    }
    installation.serve()
    api, probe = installation.workspace(), client(installation.url, headers={"Host": "10.1.2.3"})
    run = api.evaluate(api.http_agent(serve("OK")), numbered(3))
    api.html("/agents")
    assert (probe.get("/readyz").json(), probe.get("/sign-in").status_code) == ({"status": "ready", "robots": 1}, 400)
    assert probe.get("/metrics").status_code == 401
    families = text_string_to_metric_families(probe.get("/metrics", headers={"Authorization": "Bearer scrape"}).text)
    found = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert (
        found["setpoint_cases_total", "passed"],
        found["setpoint_runs", "completed"],
        found["setpoint_robots",],
    ) == (3, 1, 1)
    assert found["setpoint_request_seconds_count", "POST", "agents", "201"] == 1

    lines = list(map(json.loads, re.findall(r"(?m)^\{.*", installation.output())))
    assert {"run": run["id"], "status": "completed"}.items() <= next(line for line in lines if "run" in line).items()
    assert "sign-in/<slug:secret>" in {line.get("route") for line in lines}
    assert api.login_url not in str(lines)


def test_metrics_are_off_without_a_token(api):
    assert client(api.url).get("/metrics", headers={"Authorization": "Bearer"}).status_code == 404


def test_retention_is_off_by_default_and_keeps_what_cases_and_runs_refer_to(api, serve):
    from orchestrator.jobs.retention import apply_retention
    from orchestrator.models import Job, ReceivedTrace

    agent = api.http_agent(serve("OK"))
    api.publish(agent)
    run = api.evaluate(agent, numbered(1))
    export(
        api,
        *(model_span(digit * 32, None) for digit in "12"),
        span("3" * 32),
        model_span(run["results"][0]["traceId"], None),
    )
    drafted, published, unused = (
        api.job(api.post(f"/agents/{agent['key']}/runs", {"inputs": {"n": n}})) for n in range(3)
    )
    external, dataset = api.get(f"/traces/{'1' * 32}")["jobId"], api.dataset([])
    first = api.post(f"{dataset['path']}/captures", {"jobIds": [published["id"]]})["items"][0]
    api.post(f"{dataset['path']}/versions")
    api.call("DELETE", f"{dataset['path']}/items/{first['id']}")
    api.post(f"{dataset['path']}/captures", {"jobIds": [drafted["id"], external]})
    long_ago = timezone.now() - timedelta(days=31)
    Job.objects.filter(workspace=api.id).update(created_at=long_ago)
    ReceivedTrace.objects.filter(workspace=api.id).update(received_at=long_ago)
    recent = api.trial(agent)

    apply_retention()
    assert api.get("/jobs")["total"] == 7
    api.patch("/settings", {"traceRetentionDays": 30})
    apply_retention()
    assert {job["id"] for job in api.all("/jobs")} == {
        run["results"][0]["jobId"],
        drafted["id"],
        published["id"],
        external,
        recent["id"],
    }
    assert {trace.trace_id.hex for trace in ReceivedTrace.objects.filter(workspace=api.id)} == {
        "1" * 32,
        run["results"][0]["traceId"],
    }
    api.get(f"/jobs/{unused['id']}", expect=404)
