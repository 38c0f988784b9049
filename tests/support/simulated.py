"""A scripted model that plays a user, and an agent for it to talk to."""

from tests.support.playgrounds import A_CENT, priced_agent
from tests.support.servers import completion

GOAL = "Get the parcel with the zebra sticker."
ANY_ANSWER = {"evaluators": [{"type": "forbidden_text", "values": ["hunter2"]}]}


def turns_shown(request):
    """How many turns the model that plays the user was shown."""
    return request.prompt.count('{"you":')


def saying(*replies):
    """Gives the first reply after one turn, the second after two, and so on. The last is repeated."""

    def answer(request):
        reply = replies[min(max(turns_shown(request), 1), len(replies)) - 1]
        return completion(reply) if isinstance(reply, str) else reply

    return answer


def echo(request):
    return completion(f"You said {request.prompt}")


class Stage:
    """A prompt agent and a user's model. Each call of either costs $0.01."""

    def __init__(self, api, serve, user, answer=echo):
        self.api = api
        self.model = serve(answer)
        self.user = serve(user)
        self.agent = priced_agent(api, self.model, prompt="{{ message }}")
        self.user_name = f"{api.connection(self.user, prices=A_CENT)['name']}:user"

    def case(self, name="case", message="Hello", **simulate):
        return {
            "name": name,
            "input": {"message": message},
            "simulate": {"goal": GOAL, "model": self.user_name, **simulate},
        }

    def evaluate(self, cases=None, scoring=ANY_ANSWER, **options):
        return self.api.evaluate(self.agent, cases or [self.case()], scoring, **options)


def said(result):
    return [turn["user"] for turn in result["conversation"]]
