"""Playgrounds, and a model whose answers follow its instructions."""

from tests.support.api import numbered
from tests.support.servers import completion
from tests.support.waiting import until

PATH = "/evaluations/playgrounds"
A_CENT = {"input": 80, "output": 100}  # the prices at which one `completion` costs $0.01


def instructions_in(request):
    first = request.json["messages"][0]
    return first["content"] if first["role"] == "system" else ""


def obedient(request):
    """Answers OK to a case with an even number, and to the others only if it is told to be careful."""
    is_easy = request.prompt[-1] in "02468"
    return completion("OK" if is_easy or "careful" in instructions_in(request) else "No idea")


def priced_agent(api, server, **config):
    config = {"instructions": "Answer.", "prompt": "Case {{ n }}"} | config
    return api.prompt_agent(server, connection=api.connection(server, prices=A_CENT), **config)


def opened(api, agent, cases=None, scoring=None, **options):
    dataset = api.dataset(cases or numbered(4), agent, **scoring or {})
    api.post(f"{dataset['path']}/versions")
    return api.post(PATH, {"agentKey": agent["key"], "datasetId": dataset["id"], **options})


def path_of(playground):
    return f"{PATH}/{playground['id']}"


def ended(api, playground):
    def current():
        found = api.get(path_of(playground))
        return not found["running"] and found

    return until(current, 60)


def run_round(api, playground, **changes):
    if changes:
        api.patch(path_of(playground), changes)
    return ended(api, api.post(f"{path_of(playground)}/run"))


def answers(api, playground, letter=None):
    found = api.all(f"{path_of(playground)}/answers?limit=1000")
    return [answer for answer in found if letter in (None, answer["variant"])]


def of_variants(playground, key):
    return [variant[key] for variant in playground["variants"]]
