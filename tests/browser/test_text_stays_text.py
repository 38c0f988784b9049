from tests.support.api import agent_node
from tests.support.models import tool_call, tool_results
from tests.support.servers import completion
from tests.support.spans import export, model_span

TEXT = """'"></title></textarea></script><script>alert(1)</script><img class=planted src=x onerror=alert(2)>"""


def test_markup_in_names_answers_reasons_and_spans_is_shown_as_it_is(api, serve, page, visit):
    judge = api.connection(serve(completion(f'{{"pass": false, "reason": "{TEXT[2:]}"}}')))
    model = serve(lambda request: completion(TEXT) if tool_results(request) else tool_call(TEXT, note=TEXT))
    config = {"model": f"{api.connection(model)['name']}:any", "instructions": TEXT, "tools": [{"type": "memory"}]}
    agent = api.post("/agents", {"key": "marked", "name": TEXT, "description": TEXT, "config": config})
    api.publish(agent)
    nodes = [agent_node(agent, next="end"), {"id": "end", "type": "output", "value": TEXT}]
    process = api.post("/processes", {"name": TEXT, "description": TEXT, "nodes": nodes})
    checks = [
        {"type": "llm_judge", "rubric": TEXT, "model": f"{judge['name']}:any"},
        {"type": "allowed_tools"},
        {"type": "no_loops"},
    ]
    case = {"name": TEXT, "input": {TEXT: TEXT}, "expectedOutput": TEXT, "tags": [TEXT], "turns": [{"a": TEXT}]}
    run = api.evaluate(agent, [case], {"name": TEXT, "evaluators": checks, "processId": process["id"], "nodeId": "ask"})
    other = api.finish(api.post("/evaluations/run", {"datasetId": run["datasetId"], "automationId": process["id"]}))
    export(
        api, model_span("a" * 32, None, gen_ai__request__model=TEXT, gen_ai__prompt=TEXT, **{TEXT: TEXT}), service=TEXT
    )
    api.post("/tokens", {"name": TEXT})
    dataset = f"/evaluations/datasets/{run['datasetId']}"
    paths = [
        *(
            "/agents",
            agent["url"],
            f"{agent['url']}/edit",
            "/evaluations",
            "/evaluations/runs",
            "/agent-runs?traffic=all",
        ),
        *(
            "/processes",
            process["url"],
            f"{process['url']}/edit",
            "/jobs?traffic=all",
            "/settings/tokens",
            "/settings/audit",
        ),
        *(dataset + tab for tab in ("", "/runs?open=1", "/trends", "/versions/1", "/runs/new")),
        f"{dataset}/cases/{api.all(f'{dataset}/items')[0]['id']}",
        *(f"{run['url']}{tab}?case=1" for tab in ("", "/tabs/policy", "/tabs/coordination", "/tabs/trace")),
        f"{other['url']}/compare",
        *(job["url"] for job in api.all("/jobs")),
    ]
    for path in paths:
        visit(path)
        assert "<script>alert(1)</script>" in page.locator("body").text_content(), path
        assert page.locator(".planted, main script").count() == 0, path
