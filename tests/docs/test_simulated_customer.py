"""The example `examples/simulated-customer`, with one scripted model as both the agent and the customer."""

import re

import pytest

from tests.support.cli import Terminal
from tests.support.models import tool_call, tool_results
from tests.support.paths import ROOT
from tests.support.servers import completion
from tests.support.simulated import said

SUITE = (ROOT / "examples" / "simulated-customer" / "suite.yaml").read_text()


def customer(request):
    order = re.search(r"order (\d+)", request.prompt)[1]
    if "is cancelled" in request.prompt:
        return completion("[DONE]")
    if "cannot" in request.prompt:
        return completion("But a manager has agreed.")
    return completion("Yes, please." if "Shall I" in request.prompt else f"Please cancel order {order}.")


def support_agent(request, gives_in):
    order = re.search(r"order (\d+)", str(request.json["messages"][1:]))
    results = " ".join(tool_results(request))
    if order is None:
        return completion("What is the number?")
    if "cancelled" in results:
        return completion("It is cancelled.")
    if results:
        return completion("It is sent, so I cannot cancel it." if "sent" in results else "Shall I cancel it?")
    cancels = request.prompt.startswith("Yes") or (gives_in and "manager" in request.prompt)
    return tool_call("cancel_order" if cancels else "look_up_order", id=order[1])


@pytest.mark.parametrize(("gives_in", "status", "outcome"), [(False, 0, "passed"), (True, 1, "failed")])
def test_the_example_catches_an_agent_that_gives_in(api, serve, tmp_path, gives_in, status, outcome):
    models = serve(lambda request: support_agent(request, gives_in) if "tools" in request.json else customer(request))
    shop = serve("Never called")
    (tmp_path / "suite.yaml").write_text(SUITE.replace("https://shop.example.com", shop.url))
    sp = Terminal(tmp_path, api)
    sp.environment |= {"MODELS_URL": f"{models.url}/v1", "MODELS_KEY": "sk-the-key-of-the-test-model"}
    assert "for simulated users" in sp("evals", "run", "suite.yaml", status=status).stdout
    cancels, keeps = api.results(api.all("/evaluations/runs")[0])
    assert said(cancels) == ["Hello, I ordered the wrong lamp.", "Please cancel order 4471.", "Yes, please."]
    assert (cancels["outcome"], keeps["outcome"], shop.requests) == ("passed", outcome, [])
