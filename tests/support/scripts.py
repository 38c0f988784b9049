"""Agents whose answers a test sets case by case."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from tests.support.api import numbered
from tests.support.conversations import send_turn
from tests.support.diagnoses import diagnose
from tests.support.servers import Reply

OUTAGE = Reply("Down", 503, {"Retry_After": 86400})  # too long to wait for, so it is not tried again


class Script:
    """Answers "OK", except for the cases in `answers`. A list is the answers to a case's calls in turn."""

    def __init__(self, answers=None):
        self.answers = answers or {}
        self.calls = Counter()

    def __call__(self, request):
        number = request.json["n"]
        self.calls[number] += 1
        answer = self.answers.get(number, "OK")
        return answer[min(self.calls[number], len(answer)) - 1] if isinstance(answer, list) else answer


def rerun(api, run, **options):
    return api.finish(api.post(f"/evaluations/datasets/{run['datasetId']}/runs", options))


def follow_up(api, run, action, body=None):
    return api.finish(api.post(f"/evaluations/runs/{run['id']}/{action}", body))


def edit_case(api, dataset_id, name, /, **change):
    path = f"/evaluations/datasets/{dataset_id}/items"
    item = next(item for item in api.all(path) if item["name"] == name)
    if change:
        return api.patch(f"{path}/{item['id']}", {"revision": item["revision"], **change})
    return api.call("DELETE", f"{path}/{item['id']}")


def outcomes(api, run):
    return [result["outcome"] for result in api.results(run)]


def close_the_loop(api, agent, run, server):
    """Gives a workspace a label, a monitor, a schedule, a webhook, a preference and an optimisation.

    The agent must be a live prompt agent.
    """
    api.post(f"/evaluations/runs/{run['id']}/labels", {"labels": [{"name": "case-0", "label": "right"}]})
    api.put(f"/agents/{agent['key']}/monitor", {"evaluators": [{"type": "no_sensitive_data"}]})
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    api.put(f"/evaluations/datasets/{run['datasetId']}/schedule", {"everyHours": 24, "nextRunAt": tomorrow})
    judge = f"{api.all('/connections')[0]['name']}:any"
    with_itself = {"baselineRunId": run["id"], "candidateRunId": run["id"], "model": judge}
    playground = api.post("/evaluations/playgrounds", {"runId": run["id"]})
    look_up = ("look_up", {"order": 7}, "Lost")
    trace = send_turn(api, "chat-7", "Where is my order?", "It was sent.", tools=[look_up])
    api.post(f"/traces/{trace}/feedback", {"name": "thumbs", "value": False, "comment": "It never came."})
    return {
        "session": "chat-7",
        "diagnosis": _stopped_diagnosis(api, server, judge)["id"],
        "generation": _cancelled_generation(api, run)["id"],
        "optimisation": _cancelled_optimisation(api, agent)["id"],
        "playground": playground["id"],
        "variant": playground["variants"][1]["id"],
        "preference": api.post("/evaluations/preferences", with_itself)["id"],
        "item": api.all("/review/items")[0]["id"],
        "check": api.all("/review/checks")[0]["id"],
        "webhook": api.post("/webhooks", {"name": "Hook", "url": server.url})["id"],
    }


def _stopped_diagnosis(api, server, model):
    """The server's replies fail the case, and name no causes."""
    run = api.evaluate(api.http_agent(server), numbered(1))
    return diagnose(api, runId=run["id"], model=model)


def _cancelled_generation(api, run):
    generation = api.post("/evaluations/generations", {"datasetId": run["datasetId"], "count": 1})
    api.post(f"/evaluations/generations/{generation['id']}/cancel", expect=(200, 409))
    return generation


def _cancelled_optimisation(api, agent):
    dataset = api.dataset(numbered(40), agent, name="To optimise on")
    api.post(f"{dataset['path']}/versions")
    optimisation = api.post("/evaluations/optimisations", {"datasetId": dataset["id"]})
    api.post(f"/evaluations/optimisations/{optimisation['id']}/cancel", expect=(200, 409))
    return optimisation
