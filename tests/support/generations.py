"""A scripted model that writes cases."""

import json
import re
from hashlib import sha256
from itertools import count

from tests.support.servers import completion
from tests.support.waiting import until

PATH = "/evaluations/generations"


def case(question, expected="Yes", **others):
    return {"topic": f"About {question}", "input": {"question": question}, "expectedOutput": expected, **others}


def cases(*written):
    return completion(json.dumps({"cases": written}))


def ever_new(**others):
    """Writes as many cases as it is asked for, none like another."""
    numbers = count()

    def write(request):
        wanted = int(re.search(r"Write (\d+) new cases", request.prompt)[1])
        return cases(*(case(sha256(b"%d" % next(numbers)).hexdigest()[:20], **others) for _ in range(wanted)))

    return write


def dataset_with_a_writer(api, server, items=(), **config):
    """The agent's own model writes. Each call costs $0.01."""
    connection = api.connection(server, prices={"input": 80, "output": 100})
    config = {"instructions": "Answer questions about returns.", "prompt": "{{ question }}", **config}
    return api.dataset(list(items), api.prompt_agent(server, connection=connection, **config))


def generate(api, dataset, seconds=30, **options):
    return ended(api, api.post(PATH, {"datasetId": dataset["id"], **options}), seconds)


def ended(api, generation, seconds=30):
    path = f"{PATH}/{generation['id']}"
    until(lambda: api.get(path)["status"] != "running", seconds)
    return api.get(path) | {"path": path, "cases": api.all(f"{path}/cases")}


def accept(api, generation, chosen=None, **options):
    ids = [one["id"] for one in chosen or generation["cases"]]
    return api.post(f"{generation['path']}/accept", {"ids": ids, **options})["created"]
