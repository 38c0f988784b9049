"""A scripted model that sorts parcels, and follows the rules that its instructions state."""

import re

from tests.support.servers import completion
from tests.support.waiting import until

PATH = "/evaluations/optimisations"
ORIGINAL = "Say how to ship the parcel."
RULE = "Glass goes by COURIER."


def parcels(count=60, note=""):
    """Two in three hold glass, which the original instructions get wrong."""
    return [
        {
            "name": f"parcel-{n}",
            "input": {"parcel": f"#{n}# with {'glass' if n % 3 else 'books'}{note}"},
            "expectedOutput": "COURIER" if n % 3 else "POST",
        }
        for n in range(count)
    ]


def numbers_in(text):
    return {int(number) for number in re.findall(r"#(\d+)#", text)}


def instructions_of(request):
    return request.json["messages"][0]["content"]


def ship(request):
    instructions = instructions_of(request)
    is_listed = numbers_in(request.prompt) <= numbers_in(instructions)
    return completion("COURIER" if "glass" in request.prompt and (RULE in instructions or is_listed) else "POST")


def proposal(text):
    return completion(f"Here they are.\n```\n{text}\n```")


def find_the_rule(request):
    has_seen_a_mistake = re.search(r"glass.*\n\n## Answer\nPOST\n\n## Expected output\nCOURIER", request.prompt)
    return proposal(f"{ORIGINAL} {RULE}" if has_seen_a_mistake else ORIGINAL)


def listing(numbers):
    return f"{ORIGINAL} These go by COURIER: {' '.join(f'#{number}#' for number in sorted(numbers))}"


def memorise(request):
    return proposal(listing(numbers_in(request.prompt)))


class Shop:
    """An agent with a published dataset, and a proposing model. Each call costs $0.01."""

    def __init__(self, api, serve, answer=ship, propose=find_the_rule, cases=None, **scoring):
        self.api = api
        self.model = serve(answer)
        self.proposer = serve(propose)
        self.agent = api.prompt_agent(
            self.model, connection=self.priced(self.model), instructions=ORIGINAL, prompt="{{ parcel }}"
        )
        self.proposer_name = f"{self.priced(self.proposer)['name']}:proposer"
        self.dataset = self.published(cases or parcels(), **scoring)

    def priced(self, server):
        return self.api.connection(server, prices={"input": 80, "output": 100})

    def published(self, cases, **scoring):
        dataset = self.api.dataset(cases, self.agent, **scoring)
        self.api.post(f"{dataset['path']}/versions")
        return dataset

    def start(self, expect=201, **options):
        body = {"datasetId": self.dataset["id"], "model": self.proposer_name, **options}
        return self.api.post(PATH, body, expect=expect)

    def optimise(self, **options):
        return ended(self.api, self.start(**options))

    def resume(self, optimisation, **limits):
        return ended(self.api, self.api.post(f"{PATH}/{optimisation['id']}/resume", limits))

    @property
    def calls(self):
        return len(self.model.requests) + len(self.proposer.requests)


def ended(api, optimisation, seconds=90):
    def current():
        found = api.get(f"{PATH}/{optimisation['id']}")
        return found["status"] != "running" and found

    return until(current, seconds)
