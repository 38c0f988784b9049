"""Each case of an `Eval` has its own trace, and one that may lack something passes no check."""

import asyncio
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest
from openai import AsyncOpenAI, OpenAI
from opentelemetry import context, trace
from pydantic_ai import Agent
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from evals.runs.models import Run
from evals.runs.results.metrics import metrics_of
from setpoint_sdk import Eval, tracing
from setpoint_sdk.tracing import turns
from tests.frameworks import model as scripted
from tests.support.scripts import follow_up

NO_REFUND = {"type": "tool_called", "name": "refund", "not": True}
tracer = trace.get_tracer("shop")


@pytest.fixture(autouse=True)
def no_global_provider(monkeypatch):
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", trace._TRACER_PROVIDER)


@pytest.fixture
def evaluate(api, connection):
    def evaluate(task, count=1, evaluators=(NO_REFUND,), cases=None, **options):
        cases = cases or [{"name": f"case-{n}", "input": {"n": n}} for n in range(count)]
        options |= {"evaluators": evaluators, "connection": connection, "progress": False}
        run = Eval("shop", cases=cases, task=task, **options).run()
        return api.run(run.data) | {"results": api.results(run.data)}

    return evaluate


@tracing.tool
def lookup(order, verbose=False):
    return {"order": order}


@tracing.tool
def refund(order):
    return "Done"


@tracing.model("gpt-4o-mini")
def think(prompt):
    tracing.record_usage(100, 20, cost=0.25)
    return "Fine"


def outcomes(run):
    return [result["outcome"] for result in run["results"]]


def reason(run, index=0):
    return run["results"][index]["verdicts"][0]["reason"]


@tracing.agent("Shop")
def in_threads(inputs):
    lookup(inputs["n"])
    time.sleep(0.01)
    if inputs["n"] % 2:
        refund(inputs["n"])
    return think("Well?")


@tracing.agent("Shop")
async def on_a_loop(inputs):
    await asyncio.gather(asyncio.to_thread(lookup, inputs["n"]), asyncio.sleep(0.01))
    if inputs["n"] % 2:
        refund(inputs["n"])
    return think("Well?")


@pytest.mark.parametrize("task", [in_threads, on_a_loop])
def test_cases_that_run_together_each_get_their_own_spans_tokens_and_cost(api, evaluate, task):
    def own_order(input, trace):  # noqa: A002
        return trace["tool_calls"][0]["arguments"] == {"order": input["n"], "verbose": False} and trace["tokens"] == 120

    run = evaluate(task, 20, [NO_REFUND, {"type": "max_cost", "dollars": 0.25}], scorers=[own_order], concurrency=10)
    assert outcomes(run) == ["passed", "failed"] * 10
    assert (run["metrics"]["own_order"]["mean"], run["totalCost"]) == (1, 5)
    spans = api.spans(run["results"][3])
    assert [span["name"] for span in spans] == ["Answer", "Shop", "lookup", "refund", "gpt-4o-mini"]
    assert "refund" in api.html(f"/jobs/{run['results'][3]['jobId']}")
    assert api.get("/jobs?traffic=production")["total"] == 0


def test_a_scorer_gets_the_same_trace_as_a_python_check(api, evaluate):
    seen = []

    def keep(trace):
        seen.append(trace)
        return True

    run = evaluate(in_threads, 1, [], scorers=[keep])
    code = f"def evaluate(trace):\n    return trace == {seen[0]!r}"
    api.patch(f"/evaluations/datasets/{run['datasetId']}", {"evaluators": [{"type": "python", "code": code}]})
    api.post(f"/evaluations/datasets/{run['datasetId']}/versions")
    assert follow_up(api, run, "rescore")["passed"] == 1
    assert list(seen[0]) == ["tool_calls", "handoffs", "spans", "seconds", "tokens", "cost"]


def test_a_pydantic_ai_agent_is_judged_by_what_it_did(evaluate, serve):
    client = AsyncOpenAI(base_url=serve(scripted.answer).url, api_key="none")
    agent = Agent(OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(openai_client=client)), name="Triage")
    agent.instrument = InstrumentationSettings()

    @agent.tool_plain
    def lookup(order: str) -> str:
        return "shipped"

    @agent.tool_plain
    def refund(order: str, amount: int) -> str:
        return "refused"

    async def task(question):
        return (await agent.run(question)).output

    cases = [
        {"input": question, "name": f"case-{n}"} for n, question in enumerate([scripted.WHERE, scripted.REFUND] * 3)
    ]
    run = evaluate(task, cases=cases, evaluators=[NO_REFUND, {"type": "max_tokens", "count": 240}])
    assert outcomes(run) == ["passed", "failed"] * 3
    assert run["totalCost"] == pytest.approx(12 * (60 * 0.15 + 40 * 0.075 + 20 * 0.6) / 1e6)


@pytest.mark.parametrize("path", ["chat/completions", "responses", "messages"])
def test_a_decorated_model_call_reads_its_providers_reply(evaluate, serve, path):
    client = OpenAI(base_url=serve(scripted.answer).url, api_key="none")

    @tracing.model
    def ask(model, messages):
        return client.post(f"/{path}", body={"model": model, "messages": messages, "tools": []}, cast_to=object)

    def task(inputs):
        ask("gpt-4o-mini", [{"role": "user", "content": scripted.WHERE}])
        return lookup("A1") if inputs["n"] else "I skipped the tool that the model asked for."

    run = evaluate(task, 2, [NO_REFUND, {"type": "max_tokens", "count": 120}])
    assert outcomes(run) == ["ungraded", "passed"]
    assert "A model asked for lookup" in reason(run)
    assert run["totalCost"] == pytest.approx(2 * (60 * 0.15 + 40 * 0.075 + 20 * 0.6) / 1e6)


def test_a_retrievers_documents_reach_the_checks_of_retrieval(evaluate):
    @tracing.retriever
    def search(query):
        return [{"id": "b", "content": "Bees"}, {"id": "a", "content": "Ants"}]

    def found_ants(trace):
        return [span["output"][1]["id"] for span in trace["spans"] if span["kind"] == "retrieval"] == ["a"]

    assert outcomes(evaluate(lambda inputs: think(search("ants")), evaluators=[], scorers=[found_ants])) == ["passed"]


def test_each_turn_of_a_conversation_has_its_spans(api, evaluate):
    cases = [{"name": f"case-{first}", "turns": [{"n": first}], "input": {"n": 0}} for first in (0, 1)]
    run = evaluate(
        in_threads, cases=cases, scorers=[lambda_named("calls", lambda trace: len(trace["tool_calls"]) == 2)]
    )
    assert outcomes(run) == ["passed", "failed"]
    kinds = [span["kind"] for span in api.spans(run["results"][0])]
    assert kinds == ["conversation", *["turn", "task", "agent", "tool", "model"] * 2]


def lambda_named(name, function):
    function.__name__ = name
    return function


def without_spans(inputs):
    return "Fine"


def leaves_a_span_open(inputs):
    tracer.start_span("refund", attributes={"gen_ai.tool.name": "refund"})
    return think("Well?")


def loses_its_context(inputs):
    with ThreadPoolExecutor() as pool:
        pool.submit(refund, 1).result()
    return think("Well?")


def seeds_the_ids(inputs):
    state = random.getstate()
    for tool in (lookup, refund):
        random.seed(0)
        tool(1)
    random.setstate(state)
    return "Fine"


def says_too_much(inputs):
    for _ in range(5):
        lookup("x" * 900_000)
    return "Fine"


@pytest.mark.parametrize(
    ("task", "why"),
    [
        (without_spans, "no "),
        (leaves_a_span_open, "still open"),
        (loses_its_context, "outside every case"),
        (seeds_the_ids, "the same id"),
        (says_too_much, "left out"),
    ],
)
def test_a_trace_that_may_lack_a_call_satisfies_no_check_and_no_scorer(evaluate, task, why):
    def no_refund(trace):
        return all(call["name"] != "refund" for call in trace["tool_calls"])

    run = evaluate(task, scorers=[no_refund])
    verdicts = run["results"][0]["verdicts"]
    assert [(verdict["outcome"], why in verdict["reason"]) for verdict in verdicts] == [("none", True)] * 2
    assert (run["succeeded"], run["totalCost"]) == (False, None)


def test_a_forbidden_call_counts_in_a_thread_in_a_new_trace_and_before_a_time_out(evaluate, release):
    def task(inputs):
        if inputs["n"] == 0:
            with ThreadPoolExecutor() as pool:
                pool.submit(copy_context().run, refund, 1).result()
        if inputs["n"] == 1:
            tracer.start_span("refund", context.Context(), attributes={"gen_ai.tool.name": "refund"}).end()
        if inputs["n"] == 2:
            refund(1)
            release.wait()
        return "Fine"

    run = evaluate(task, 3, timeout=0.5)
    assert [result["verdicts"][0]["outcome"] for result in run["results"]] == ["failed"] * 3
    assert not turns.running and not turns.owners  # noqa: PT018


def test_a_worker_from_before_the_run_cannot_hide_a_call(evaluate):
    evaluate(in_threads)  # now there is a provider
    with tracer.start_as_current_span("main"):
        workers_context = copy_context()
    assert "outside every case" in reason(evaluate(lambda inputs: think(workers_context.run(refund, 1))))


def test_a_span_that_is_put_under_another_case_leaves_both_without_a_verdict(evaluate):
    contexts = {}
    both = threading.Barrier(2)

    def task(inputs):
        contexts[inputs["n"]] = context.get_current()
        both.wait()
        if inputs["n"]:
            tracer.start_span("lookup", contexts[0], attributes={"gen_ai.tool.name": "lookup"}).end()
        both.wait()
        return think("Well?")

    assert outcomes(evaluate(task, 2)) == ["ungraded"] * 2


def test_the_spans_of_scorers_and_of_incoming_requests_belong_to_no_case(evaluate):
    def serve_a_customer():
        with tracer.start_as_current_span("POST /chat", kind=trace.SpanKind.SERVER):
            refund(1)

    def task(inputs):
        customer = threading.Thread(target=serve_a_customer)
        customer.start()
        customer.join()
        time.sleep(0.01 * inputs["n"])
        return think("Well?")

    def judge(output):
        return think(output) == "Fine"

    run = evaluate(task, 4, [NO_REFUND, {"type": "max_model_calls", "count": 1}], scorers=[judge])
    assert outcomes(run) == ["passed"] * 4


def test_one_answer_of_unknown_cost_makes_the_total_unknown(evaluate):
    run = evaluate(lambda inputs: think("Well?") if inputs["n"] else "Fine", 2)
    assert (outcomes(run), run["totalCost"]) == (["ungraded", "passed"], None)
    assert metrics_of(Run.objects.get(id=evaluate(leaves_a_span_open)["id"])).cost is None


def test_secrets_of_the_environment_stay_out_of_spans_and_capturing_can_be_switched_off(api, evaluate, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-0123456789abcdefgh")
    run = evaluate(lambda inputs: lookup("sk-0123456789abcdefgh") and "Fine")
    assert api.spans(run["results"][0])[1]["input"]["order"] == "[redacted]"
    monkeypatch.setenv("SETPOINT_TRACES", "off")
    assert outcomes(evaluate(in_threads)) == ["ungraded"]
