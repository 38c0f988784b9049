"""The ready-made judges: what they ask, and what they make of a reply."""

import json
import re
from decimal import Decimal

import pytest

from evals.evaluators.base import Sample, Subject
from evals.evaluators.rag import rubrics
from evals.evaluators.registry import read_spec
from evals.evaluators.scoring.plan import Plan
from evals.evaluators.steps import ReadReply, WriteQuestion
from evals.pages.editor.builder import Row
from tests.evals.evaluators.rag.test_retrieval import search
from tests.evals.pages.test_editor import text_in
from tests.frameworks.setups import RETRIEVERS, recording
from tests.support.servers import completion
from tests.support.spans import export_body, span, trace_from

QUESTION = {"q": "Are returns free?"}
PASSAGES = ["Returns are free for 30 days.", "Shipping takes 3 days."]
INPUTS = QUESTION | {"context": PASSAGES}
FAITHFULNESS = {"type": "faithfulness", "context": "input.context"}
CONTEXT_RELEVANCE = {"type": "context_relevance", "context": "input.context"}
JUDGES = ["faithfulness", "context_relevance", "answer_relevance", "correctness"]


def asked(spec, answer="They are.", inputs=INPUTS, expected=None, **sample):
    """The question for the model, or the verdict if it is not asked."""
    return WriteQuestion(Sample(inputs, expected, Subject(answer), **sample)).run(read_spec(spec))


def material(question):
    return {name: text for name, _, text in re.findall(r"(?s)<(\w+)-(\w{12})>\n(.*?)\n</\1-\2>", question)}


def replied(spec, reply):
    return ReadReply(json.dumps(reply), asked(spec)).run(read_spec(spec))


def claim(text, supported, reason=""):
    return {"claim": text, "reason": reason, "supported": supported}


def passages(*verdicts):
    return {"passages": [{"passage": number, "reason": "Why", "relevant": holds} for number, holds in verdicts]}


def test_faithfulness_is_the_share_of_supported_claims_and_names_the_others():
    claims = [claim("Returns are free.", True), claim("It takes 90 days.", False, "The passage says 30.")]
    found = replied(FAITHFULNESS, {"claims": claims})
    assert (found.outcome, found.score) == ("failed", Decimal("0.5"))
    assert found.reason.endswith("1 of 2. Unsupported: “It takes 90 days.” (The passage says 30).")
    assert replied(FAITHFULNESS | {"threshold": "0.5"}, {"claims": claims}).outcome == "passed"
    assert replied(FAITHFULNESS, {"claims": claims[:1]}).outcome == "passed"


def test_a_claim_that_is_listed_twice_counts_once_with_its_worse_verdict():
    claims = [claim("A", True), claim("a ", True), claim("B", True), claim("B", False), claim("B", True)]
    assert replied(FAITHFULNESS, {"claims": claims}).score == Decimal("0.5")


def test_an_answer_without_claims_fails_whatever_the_threshold():
    found = replied(FAITHFULNESS | {"threshold": 0}, {"claims": []})
    assert (found.outcome, found.score) == ("failed", 0)


@pytest.mark.parametrize(
    ("spec", "reply"),
    [
        (FAITHFULNESS, {"pass": True}),
        (FAITHFULNESS, {"claims": "All are supported"}),
        (FAITHFULNESS, {"claims": [claim("A", True), claim("B", "partly")]}),
        (FAITHFULNESS, {"claims": [claim("A", True), "B"]}),
        (FAITHFULNESS, {"claims": [claim(" ", True)]}),
        (CONTEXT_RELEVANCE, passages()),
        (CONTEXT_RELEVANCE, passages((1, True))),
        (CONTEXT_RELEVANCE, passages((1, True), (1, True))),
        (CONTEXT_RELEVANCE, passages((True, True), (2, True))),
        (CONTEXT_RELEVANCE, passages((1, True), (2, 1))),
        (CONTEXT_RELEVANCE, passages((1, True), (2, True), (3, True))),
        ({"type": "answer_relevance"}, {"pass": "yes"}),
    ],
)
def test_an_unclear_reply_gives_no_verdict(spec, reply):
    found = replied(spec, reply)
    assert (found.outcome, found.cause) == ("none", "judge")


def test_context_relevance_is_the_share_of_relevant_passages():
    found = replied(CONTEXT_RELEVANCE, passages((2, False), (1, True)))
    assert (found.outcome, found.score) == ("passed", Decimal("0.5"))
    assert found.reason == "Relevant passages: 1 of 2. Not relevant: passage 2 (Why)."


def test_each_judge_sees_only_what_it_judges():
    numbered = {"passage_1": PASSAGES[0], "passage_2": PASSAGES[1]}
    question = {"inputs": json.dumps(QUESTION)}
    answer = {"answer": "They are."}
    repeated = QUESTION | {"context": json.dumps([*PASSAGES, {"text": PASSAGES[0]}, " "])}
    assert material(asked(FAITHFULNESS, inputs=repeated, expected="Yes")) == question | numbered | answer
    assert material(asked(CONTEXT_RELEVANCE, expected="Yes")) == question | numbered
    assert material(asked({"type": "answer_relevance"}, inputs=QUESTION, expected="Yes")) == question | answer
    correctness = {"type": "correctness", "expectedField": "reply"}
    seen = material(asked(correctness, inputs=QUESTION, expected={"reply": "Yes", "ids": [1]}))
    assert seen == question | answer | {"expected_output": "Yes"}


@pytest.mark.parametrize("setup", RETRIEVERS, ids=lambda setup: setup.name)
def test_the_context_is_read_from_the_spans_of_real_frameworks(setup):
    found_three, found_none = map(trace_from, recording(setup))
    seen = material(asked({"type": "faithfulness"}, inputs=QUESTION, trace=found_three))
    assert [text for name, text in seen.items() if "passage" in name] == [*PASSAGES, "The warranty lasts 2 years."]
    assert asked({"type": "faithfulness"}, trace=found_none).outcome == "failed"


def test_a_search_that_failed_cannot_make_the_context_look_more_relevant():
    trace = trace_from(export_body(search("x", status={"code": 2}) | {"name": "web"}, search("a")))
    assert asked({"type": "context_relevance"}, inputs=QUESTION, trace=trace).outcome == "none"
    assert "About a" in asked({"type": "faithfulness"}, inputs=QUESTION, trace=trace)


@pytest.mark.parametrize("spec", [FAITHFULNESS | {"field": "reply"}, CONTEXT_RELEVANCE])
@pytest.mark.parametrize("context", [None, "", [], [" ", None, {}]])
def test_without_context_no_model_is_asked_and_nothing_passes(spec, context):
    answer = json.dumps({"reply": "They are.", "sources": context})
    assert asked(spec, answer, QUESTION | {"context": context}).outcome == "none"
    assert asked(spec, answer, QUESTION).outcome == "none"
    assert asked(spec | {"context": "spans"}, answer).outcome == "none"
    assert asked(spec | {"context": "answer.sources"}, answer).outcome == "failed"
    assert asked(spec | {"context": "answer.absent"}, answer).outcome == "failed"


@pytest.mark.parametrize("document", [{"id": "a"}, {"content": "__REDACTED__"}])
def test_spans_without_the_documents_text_give_no_verdict(document):
    search = span("a" * 32, gen_ai__operation__name="retrieval", gen_ai__retrieval__documents=json.dumps([document]))
    assert asked({"type": "faithfulness"}, trace=trace_from(export_body(search))).outcome == "none"


def test_nothing_is_asked_without_an_answer_a_question_or_an_expected_output():
    for spec in (FAITHFULNESS, {"type": "answer_relevance"}, {"type": "correctness"}):
        assert asked(spec, " ", expected="Yes").outcome == "failed"
    assert asked({"type": "correctness", "rubric": "Is it right?"}).outcome == "none"
    assert asked({"type": "answer_relevance"}, inputs={}).outcome == "none"
    assert asked(CONTEXT_RELEVANCE, inputs={"context": PASSAGES}).outcome == "none"
    assert asked(CONTEXT_RELEVANCE, inputs=QUESTION | {"context": list(range(101))}).outcome == "none"


@pytest.mark.parametrize(
    "settings",
    [{"context": "sources"}, {"context": "answer.sources"}, {"context": "answer.result.sources", "field": "result"}],
)
def test_a_context_that_is_nowhere_or_inside_the_judged_text_is_refused(settings):
    with pytest.raises(ValueError, match="context"):
        read_spec({"type": "faithfulness", **settings})


@pytest.mark.parametrize("name", JUDGES)
def test_only_correctness_replaces_the_automatic_comparison(name):
    assert Plan("binary", {}, [{"type": name}]).compares_automatically == (name != "correctness")


def test_the_judges_of_a_whole_answer_follow_the_scoring_type():
    judges = Plan("likert", {}, [{"type": "correctness"}, {"type": "answer_relevance"}]).shared
    assert [judge.chosen_scale for judge in judges] == ["likert", "likert"]


@pytest.mark.parametrize("name", JUDGES)
def test_the_builder_shows_the_rubric(name):
    for row in (Row.new("e0", name), Row.showing("e0", {"type": name})):
        assert (row.type, row.form.data["e0-rubric"]) == (name, getattr(rubrics, name.upper()))


def test_a_rubric_that_is_changed_in_the_builder_is_used_in_a_run_with_one_call(api, serve):
    judge = serve(completion(json.dumps({"claims": [claim("It takes <b>90</b> days.", False)]})))
    agent = api.http_agent(serve("It takes 90 days."))
    dataset = api.dataset([{"name": "returns", "input": INPUTS}], agent)
    url = f"{dataset['url']}/evaluators"
    added = api.submit(url, {"action": "add-evaluator", "add-evaluator": "faithfulness"}).text
    assert text_in(added, "e0-rubric") == rubrics.FAITHFULNESS
    row = {"evaluator": "e0", "e0-type": "faithfulness", "e0-rubric": "Be strict on {{ q }}"}
    row |= {"e0-context": "input.context", "e0-model": f"{api.connection(judge)['name']}:any"}
    hidden = dict(re.findall(r'type="hidden"\s+name="(\w[\w-]*)"\s+value="([^"&]*)"', added))
    api.submit(url, hidden | row | {"action": "save"})
    api.post(f"{dataset['path']}/versions")
    run = api.finish(api.post(f"{dataset['path']}/runs"))
    (request,) = judge.requests
    assert request.prompt.startswith("Rubric:\nBe strict on Are returns free?\n")
    assert "Unsupported: “It takes &lt;b&gt;90&lt;/b&gt; days.”" in api.html(f"{run['url']}?case=1")
    assert run["failed"] == 1
