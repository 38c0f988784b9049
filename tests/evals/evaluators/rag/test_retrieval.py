import json
import random
from dataclasses import replace
from decimal import Decimal

import pytest
import pytrec_eval

from evals.evaluators.registry import read_spec
from tests.evals.evaluators.judging import verdict
from tests.frameworks.setups import RETRIEVERS, recording
from tests.support.api import numbered
from tests.support.spans import context_of, export, export_body, span, trace_from

TRACE = "a" * 32
FROM_SPANS = {"type": "retrieval", "measure": "mrr", "source": "spans"}


def scored(measure, ranking, expected, **settings):
    return verdict({"type": "retrieval", "measure": measure, **settings}, json.dumps(ranking), expected)


def search(*ids, parent=None, trace=TRACE, **more):
    documents = json.dumps([{"id": name, "content": f"About {name}"} for name in ids])
    return span(trace, parent, gen_ai__operation__name="retrieval", gen_ai__retrieval__documents=documents, **more)


@pytest.mark.parametrize("k", [None, 1, 3, 10])
def test_every_measure_agrees_with_trec_eval(k):
    randomness = random.Random(k or 0)
    documents = [f"d{number}" for number in range(25)]
    names = {"recall": "set_recall", "precision": "set_P", "mrr": "recip_rank", "ndcg": "ndcg", "map": "map"}
    if k:
        names |= {"recall": f"recall_{k}", "precision": f"P_{k}", "ndcg": f"ndcg_cut_{k}", "map": f"map_cut_{k}"}
    for _ in range(150):
        ranking = randomness.sample(documents, randomness.randint(1, 20))
        judged = randomness.sample(documents, randomness.randint(1, 14))
        grades = {name: randomness.randint(0, 3) for name in judged} | {judged[0]: 1}
        for measure, name in names.items():
            listed = ranking[:k] if measure == "mrr" else ranking  # trec_eval has no cut-off for this one
            run = {"query": {document: -float(rank) for rank, document in enumerate(listed)}}
            theirs = pytrec_eval.RelevanceEvaluator({"query": grades}, {name}).evaluate(run)["query"][name]
            assert float(scored(measure, ranking, grades, k=k).score) == pytest.approx(theirs, abs=2e-9)


@pytest.mark.parametrize("measure", ["recall", "precision", "mrr", "ndcg", "map"])
def test_a_repeated_id_scores_like_an_irrelevant_one(measure):
    repeated = scored(measure, ["x", "a", "a", "a", "b"], ["a", "b", "b", "c"], k=4)
    assert repeated.score == scored(measure, ["x", "a", "y", None, "b"], ["a", "b", "c"], k=4).score < 1
    assert scored(measure, [], ["a"]).score == 0
    assert scored(measure, ["b", "a"], {"a": Decimal("0.1"), "b": Decimal("0.7"), "c": 0}, threshold=1).score == 1


def test_the_reason_gives_the_ranks_and_what_was_missed():
    found = scored("recall", ["x", 7, "b"], ["7", "b", "c"], k=2)
    assert (found.outcome, found.group) == ("failed", "The ranking's recall@2 is under 0.5.")
    assert found.reason == 'recall@2: 1 of 3 relevant documents among 2 retrieved. Ranks: 2. Missed: "b", "c".'
    assert scored("ndcg", ["x", "y", "a"], ["a"]).outcome == "passed"  # exactly 0.5


def test_the_ranking_and_the_relevant_ids_may_be_fields():
    answer = {"reply": "Yes", "sources": [{"meta": {"file": "x"}}, {"meta": {"file": "a"}}]}
    settings = {"field": "sources", "idField": "meta.file"}
    for expected in (["a"], '["a"]', {"a": 1, "sources": 0}, {"reply": "Yes", "sources": ["a"]}):
        assert scored("mrr", answer, expected, **settings).score == Decimal("0.5")
    assert scored("mrr", answer, {"ids": {"a": 2}}, expectedField="ids", **settings).score == Decimal("0.5")


@pytest.mark.parametrize("answer", ["a", {"a": 1}, [{"name": "a"}], [["a"]], [True]])
def test_an_answer_without_a_ranking_fails_whatever_the_threshold(answer):
    assert scored("recall", answer, ["a"], threshold=0).outcome == "failed"


@pytest.mark.parametrize("expected", [None, [], {}, {"a": 0}, "Some text", {"a": "high"}, {"a": True}, ["a", None]])
def test_a_case_without_relevant_ids_gets_no_verdict(expected):
    assert scored("recall", ["a"], expected).outcome == "none"


def test_a_very_long_ranking_needs_a_k():
    ranking = list(range(10_001))
    assert [scored("map", ranking, ranking[::2], k=k).outcome for k in (None, 10_000)] == ["none", "passed"]


@pytest.mark.parametrize("settings", [{"measure": "f1"}, {"k": 0}, {"threshold": 2}, {"field": "sources"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        read_spec(FROM_SPANS | settings)


@pytest.mark.parametrize("setup", RETRIEVERS, ids=lambda setup: setup.name)
def test_the_ranking_is_read_from_the_spans_of_real_frameworks(setup):
    found_three, found_none = map(trace_from, recording(setup))
    by_file = FROM_SPANS | {"idField": "metadata.source"}
    assert verdict(by_file, "", ["shipping.md"], trace=found_three).score == Decimal("0.5")
    assert "among 3 retrieved" in verdict(by_file, "", ["shipping.md"], trace=found_three).reason
    assert verdict(by_file, "", ["shipping.md"], trace=found_none).score == 0
    sends_no_ids = setup.name == "retriever-langgraph-openllmetry"
    assert verdict(FROM_SPANS, "", ["shipping"], trace=found_three).outcome == ("none" if sends_no_ids else "passed")


def test_searches_are_joined_and_inner_or_failed_ones_add_nothing():
    outer = search("x")
    spans = [outer, search("a", parent=outer), search("a", status={"code": 2}), search("y", "z", "a")]
    assert verdict(FROM_SPANS, "", ["a"], trace=trace_from(export_body(*spans))).score == Decimal("0.25")


@pytest.mark.parametrize("k", [None, 2])
@pytest.mark.parametrize("measure", ["recall", "precision", "mrr", "ndcg", "map"])
def test_a_search_that_failed_never_raises_the_score(measure, k):
    def score(**status_of_the_first):
        spans = [search("x", "y", **status_of_the_first) | {"name": "web"}, search("a") | {"name": "wiki"}]
        return verdict(
            FROM_SPANS | {"measure": measure, "k": k}, "", ["a"], trace=trace_from(export_body(*spans))
        ).score

    assert score(status={"code": 2}) == (score() if (measure, k) == ("recall", None) else None)


def test_only_the_last_turn_counts():
    trace = trace_from(export_body(search("a")), export_body(search("x", "a")))
    call, *requests = trace.own
    turns = [call | {"id": f"turn-{n}", "parentId": "call", "kind": "turn", "start": n} for n in range(2)]
    requests = [request | {"parentId": turn["id"]} for request, turn in zip(requests, turns, strict=True)]
    assert verdict(FROM_SPANS, "", ["a"], trace=replace(trace, own=[call, *turns, *requests])).score == Decimal("0.5")


@pytest.mark.parametrize(
    "spans",
    [
        [],
        [span(TRACE)],
        [search("a"), span(TRACE, "f" * 16)],
        [search("a") | {"droppedAttributesCount": 1}],
        [search("a"), span(TRACE, gen_ai__operation__name="retrieval")],
        [span(TRACE, gen_ai__operation__name="retrieval", gen_ai__retrieval__documents='[{"id": "a"}, {"i')],
        [span(TRACE, openinference__span__kind="RETRIEVER", output__value="__REDACTED__")],
        [span(TRACE, openinference__span__kind="RETRIEVER", retrieval__documents__1__document__id="a")],
    ],
    ids=["no spans", "no retriever", "lost span", "dropped", "not recorded", "cut", "masked", "lacks the first"],
)
def test_a_trace_that_may_not_show_the_ranking_gives_no_verdict(spans):
    assert verdict(FROM_SPANS, "", ["a"], trace=trace_from(export_body(*spans))).outcome == "none"


def test_a_run_waits_for_the_retrievers_spans(api, serve):
    def answer(request):
        trace, parent = context_of(request)
        export(api, search("x", "a", trace=trace, parent=parent))
        return "Returns are free."

    run = api.evaluate(api.http_agent(serve(answer)), numbered(1, ["a"]), {"evaluators": [FROM_SPANS]})
    assert (run["passed"], run["avgScore"]) == (1, 0.5)


def test_one_relevant_id_may_stand_alone():
    assert scored("mrr", ["x", "docs/a.md"], "docs/a.md").score == Decimal("0.5")
    assert scored("mrr", [7], {"gold": 7}, expectedField="gold").score == 1
    assert {scored("mrr", ["a"], text).outcome for text in ("a,b", "It is a.", '["a"', "")} == {"none"}
