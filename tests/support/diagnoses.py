"""A model that groups failures."""

import json
import re

from tests.support.servers import completion
from tests.support.waiting import until

PATH = "/evaluations/diagnoses"


def failures_in(request):
    lines = re.search(r"(?s)<(failures-\w+)>\n(.*)\n</\1>", request.prompt)[2]
    return [json.loads(line) for line in lines.split("\n")]


def reply_with(*causes):
    """Each cause is a name and its failures' numbers."""
    listed = [{"name": name, "description": f"About {name}.", "failures": numbers} for name, numbers in causes]
    return completion(json.dumps({"causes": listed}))


def group_by_answer(request):
    failures = failures_in(request)
    return reply_with(*((failure.get("answer", "No answer"), [failure["number"]]) for failure in failures))


def ended(api, diagnosis):
    def current():
        found = api.get(f"{PATH}/{diagnosis['id']}")
        return found["status"] != "running" and found

    return until(current, 60)


def diagnose(api, **body):
    return ended(api, api.post(PATH, body))


def counts(diagnosis):
    by_name = {cause["name"]: cause["count"] for cause in diagnosis["causes"]}
    assert sum(by_name.values()) + diagnosis["notGrouped"] == diagnosis["failures"]
    return by_name
