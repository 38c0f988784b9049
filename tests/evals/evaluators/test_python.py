"""The evaluator `python`: what code is given, what its results mean, and what the sandbox keeps from it."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal
from textwrap import dedent

import psutil
import pytest

from evals.evaluators.base import Cause
from evals.evaluators.python import sandbox
from evals.evaluators.python.check import EXAMPLE
from evals.evaluators.registry import read_spec
from orchestrator.schemas import as_invalid
from tests.evals.evaluators.judging import outcome, verdict
from tests.evals.evaluators.test_tabs import conversation
from tests.support.api import fields, numbered
from tests.support.waiting import until


def python(code, **settings):
    return {"type": "python", "code": dedent(code).lstrip("\n"), **settings}


def returning(expression, parameters="", **settings):
    return python(f"def evaluate({parameters}):\n    return {expression}", **settings)


ENDLESS = python("def evaluate():\n    while True:\n        pass")
# By name: the code, the expected output, an answer that passes and one that fails.
SCORERS = {
    "the builder's example": (EXAMPLE, "New York", "It is in new york", "Boston"),
    "token F1": (
        r"""
        import re
        from collections import Counter

        def tokens(text: str) -> list[str]:
            return re.sub(r"\b(a|an|the)\b|[^\w\s]", " ", text.lower()).split()

        def evaluate(output: str, expected: str) -> float:
            got, wanted = tokens(output), tokens(expected)
            shared = sum((Counter(got) & Counter(wanted)).values())
            if not shared:
                return 0.0
            precision, recall = shared / len(got), shared / len(wanted)
            return 2 * precision * recall / (precision + recall)
        """,
        "the Eiffel Tower",
        "Eiffel tower!",
        "A bridge",
    ),
    "reciprocal rank": (
        """
        def evaluate(output, expected):
            for rank, document in enumerate(output, start=1):
                if document in expected:
                    return 1 / rank
            return 0
        """,
        '["b"]',
        '["a", "b"]',
        '["a", "c", "b"]',
    ),
    "nDCG": (
        """
        from math import log2

        def evaluate(output, expected):
            def gain(grades):
                return sum(grade / log2(place + 2) for place, grade in enumerate(grades))
            return gain([expected.get(id, 0) for id in output]) / gain(sorted(expected.values(), reverse=True))
        """,
        {"a": 3, "b": 1},
        '["a", "b"]',
        '["c", "b"]',
    ),
    "valid JSON": (
        """
        import json

        def evaluate(output):
            try:
                return {"id", "status"} <= set(json.loads(output))
            except json.JSONDecodeError:
                return False
        """,
        None,
        '{"id": 1, "status": "ok"}',
        '{"id": ',
    ),
    "lines that add up": (
        """
        import math

        def evaluate(output, expected):
            total = sum(line["price"] * line.get("count", 1) for line in output["lines"])
            return math.isclose(total, expected["total"], abs_tol=0.005)
        """,
        {"total": Decimal("0.50")},
        '{"lines": [{"price": 0.1}, {"price": 0.2, "count": 2}]}',
        '{"lines": []}',
    ),
    "the last amount": (
        r"""
        import re
        from decimal import Decimal

        AMOUNT = re.compile(r"-?\d{1,3}(?:,\d{3})*(?:\.\d+)?")

        def evaluate(output, expected):
            if not (amounts := AMOUNT.findall(output)):
                return False
            return Decimal(amounts[-1].replace(",", "")) == Decimal(expected)
        """,
        "1250.5",
        "3 items cost $1,250.50",
        "No idea",
    ),
    "a date in any format": (
        """
        from datetime import date, datetime

        def evaluate(output, expected):
            for layout in ("%Y-%m-%d", "%d.%m.%Y", "%B %d, %Y"):
                try:
                    return datetime.strptime(output.strip(), layout).date() == date.fromisoformat(expected)
                except ValueError:
                    continue
            return False
        """,
        "2026-03-01",
        "March 1, 2026",
        "03.01.2026",
    ),
    "edit distance": (
        """
        def evaluate(output, expected):
            row = list(range(len(expected) + 1))
            for i, left in enumerate(output, 1):
                previous, row = row, [i]
                for j, right in enumerate(expected, 1):
                    row.append(min(row[-1] + 1, previous[j] + 1, previous[j - 1] + (left != right)))
            return 1 - row[-1] / max(len(output), len(expected))

        if __name__ == "__main__":
            raise ValueError("This is for trying it locally.")
        """,
        "kitten",
        "sitting",
        "dog",
    ),
    "weighted rules": (
        """
        from __future__ import annotations
        from dataclasses import dataclass

        @dataclass
        class Rule:
            phrase: str
            weight: float = 1

        RULES = [Rule("sorry", 2), Rule("refund")]

        async def evaluate(*, output: str) -> Optional[float]:
            met = [rule for rule in RULES if rule.phrase in output.casefold()]
            return sum(rule.weight for rule in met) / sum(rule.weight for rule in RULES)
        """,
        None,
        "Sorry!",
        "No refund.",
    ),
    "a table": (
        """
        import csv
        import statistics

        def evaluate(output):
            header, *rows = csv.reader(output.splitlines())
            return statistics.mean([int(len(row) == len(header)) for row in rows])
        """,
        None,
        'a,b\n1,"2,5"',
        "a,b\n1,2,5",
    ),
    "accents and shapes": (
        """
        import unicodedata

        def plain(text):
            return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))

        def evaluate(output, expected):
            match output:
                case {"city": str(city)}:
                    return f"{{{plain(city)}}}" == "{{ city }}".replace("{ city }", expected)
                case _:
                    return False
        """,
        "Koln",
        '{"city": "Köln"}',
        "Köln",
    ),
}


@pytest.mark.parametrize("name", SCORERS)
def test_scorers_as_teams_write_them(name):
    code, expected, good, bad = SCORERS[name]
    verdicts = [verdict(python(code), answer, expected) for answer in (good, bad)]
    assert [one.outcome for one in verdicts] == ["passed", "failed"], verdicts


@pytest.mark.parametrize(
    ("expression", "expected", "score"),
    [
        ("True", "passed", None),
        ("False", "failed", None),
        ("1", "passed", "1"),
        ("-0.0", "failed", "0"),
        ("0.7", "passed", "0.7"),
        ("0.69", "failed", "0.69"),
        ("1e-7", "failed", "1e-7"),
    ],
)
def test_a_number_is_a_score_that_passes_at_the_threshold(expression, expected, score):
    found = verdict(returning(expression, threshold=Decimal("0.7")), "")
    assert (found.outcome, found.score) == (expected, score and Decimal(score))


@pytest.mark.parametrize(
    "expression",
    ["None", "'True'", "'1'", "1.01", "-1", "10**200", "float('nan')", "[True]", "{'score': 1}", "'a' * 10**7"],
)
def test_any_other_result_is_no_verdict(expression):
    found = verdict(returning(expression), "")
    assert (found.outcome, "which is not True, False or a number" in found.reason) == ("none", True)
    assert len(found.reason) < 200


def test_an_exception_names_its_line_and_keeps_the_answer_out_of_its_group():
    code = """
        def total(answer):
            return {}[answer]

        def evaluate(output):
            print("Looking for", output)
            return total(output)
    """
    found = verdict(python(code), "private")
    assert (found.outcome, found.cause) == ("none", Cause.CRASH)
    assert found.reason == "The code raised KeyError on line 2: private. It printed: Looking for private"
    assert found.group == "The Python check raised KeyError on line 2."


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("evaluate()", "RecursionError on line 2"),
        ("'a' * 10**10", "more than 128 MiB"),
        ("items = []\n    while True: items.append([1] * 100)", "more than 128 MiB"),
        ("while True: print('a' * 1000)", "printed more than 1 MiB"),
        ("import os; os.environ", "not supported"),
        ("exec('import socket')", "ModuleNotFoundError on line 2"),
        ("assert 1 == 2", "AssertionError on line 2"),
    ],
)
def test_a_limit_costs_one_verdict(statement, reason):
    found = verdict(python(f"def evaluate():\n    {statement}\n    return True"), "")
    assert (found.outcome, reason in found.reason) == ("none", True), found
    assert outcome(returning("True"), "") == "passed"


def test_the_time_limit_cannot_be_caught_or_slept_through(monkeypatch):
    monkeypatch.setattr(sandbox, "MOST_SECONDS", 0.2)
    monkeypatch.setattr(sandbox, "_pool", None)
    code = """
        import time

        def evaluate():
            try:
                while True:
                    time.sleep(60)
            except BaseException:
                return True
    """
    found = verdict(python(code), "")
    assert (found.outcome, found.cause, found.reason) == ("none", Cause.TIME_LIMIT, "The code took more than 0.2 s.")


def test_files_can_be_neither_read_nor_written(tmp_path):
    path = tmp_path / "file"
    path.write_text("kept")
    for expression in ("open(output).read() == 'kept'", "open(output, 'w').write('x')"):
        assert "PermissionError" in verdict(returning(expression, "output"), str(path)).reason
    assert path.read_text() == "kept"


def test_a_crash_of_the_interpreter_costs_one_verdict():
    def crash_own_sandboxes():
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                if child.name() == "monty":
                    child.kill()
        return judging.done()

    read_spec(ENDLESS)
    with ThreadPoolExecutor(1) as threads:
        judging = threads.submit(verdict, ENDLESS, "")
        until(crash_own_sandboxes)
    assert (judging.result().cause, "The sandbox" in judging.result().reason) == (Cause.CRASH, True)
    assert outcome(returning("True"), "") == "passed"


def test_nothing_carries_over_to_the_next_case():
    code = """
        seen = []

        def evaluate(metadata):
            seen.append(1)
            metadata["tags"].append("changed")
            return len(seen) == len(metadata["tags"]) == 1
    """
    metadata = {"tags": []}
    assert [outcome(python(code), "", metadata=metadata) for _ in range(3)] == ["passed"] * 3


def test_json_arrives_parsed_unless_text_is_asked_for():
    assert (
        outcome(returning("output == expected == {'a': 1.5}", "output, expected"), '{"a":1.5}', '{"a": 1.50}')
        == "passed"
    )
    assert outcome(returning("output == '42'", "output"), "42") == "passed"
    as_text = returning("output == '[1]' and expected == '[2]'", "output: str, expected: str")
    assert outcome(as_text, "[1]", [2]) == "passed"


def test_an_expected_output_is_needed_unless_it_has_a_default():
    assert verdict(returning("output != expected", "output, expected"), "a").cause == Cause.CANNOT_JUDGE
    assert outcome(returning("expected is None", "expected=None"), "a") == "passed"


def test_code_on_the_trace_must_hold_with_and_without_refused_calls():
    called = "[call['name'] for call in trace['tool_calls']]"
    trace = conversation()
    assert outcome(returning(f"'lookup' in {called} and trace['tokens'] == 30", "trace"), "", trace=trace) == "passed"
    assert outcome(returning(f"'refund' in {called}", "trace"), "", trace=trace) == "failed"
    assert outcome(returning(f"'refund' not in {called}", "trace"), "", trace=trace) == "failed"
    assert outcome(returning(f"'refund' not in {called}", "trace"), "") == "none"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def score(output): return 1", "Define a function named evaluate"),
        ("def evaluate(output)\n    return 1", "Line 1: expected ':'"),
        ("def evaluate(): pass\nreturn True", "Line 2: 'return' outside function"),
        ("def evaluate(answer): return 1", "Line 1: There is no parameter answer. Choose from input, output"),
        ("def evaluate(**all): return 1", "only named parameters"),
        ("def evaluate():\n    import numpy as np", "Line 2: The sandbox's Python has no module numpy"),
        ("from difflib import SequenceMatcher\ndef evaluate(): pass", "has no difflib.SequenceMatcher"),
        ("import re\ndef evaluate():\n    re.VERBOSE", "Line 3: The sandbox's Python has no re.VERBOSE"),
        ("def evaluate():\n    yield 1", "Line 2: The sandbox's Python does not support yield"),
        ("from __future__ import annotations\ndef evaluate(output):\n    del output[0]", "Line 3: The sandbox's"),
        ("def evaluate(output):\n    return ouptut", "Line 2: The name ouptut is not defined"),
        ("def evaluate(output):\n    map(str.lower, output)", "has no str.lower"),
        ("class Bad(Exception): pass\ndef evaluate(): pass", "cannot subclass Exception"),
        ("def evaluate(output):\n    next(x for x in output)", "Write next(iter("),
        ("def evaluate(): return " + "1+" * 9000 + "1", "nested too deeply"),
        ("def evaluate(): pass\x00", "null bytes"),
        ("#" * 20_001, "at most 20000 characters"),
    ],
    ids=lambda text: text[:30].replace("\x00", ""),
)
def test_saving_says_what_is_wrong(code, message):
    with pytest.raises(ValueError) as refusal:  # noqa: PT011
        read_spec({"type": "python", "code": code})
    (detail,) = as_invalid(refusal.value).details
    assert (detail["field"], message in detail["message"]) == ("code", True), detail


def test_saving_runs_nothing():
    read_spec(python("1 / 0\ndef evaluate():\n    return bool(dict.fromkeys('a'))"))


def test_the_library_is_not_imported_until_it_is_needed():
    program = "import sys, evals.evaluators.registry as r; r.types(); assert 'pydantic_monty' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


BY_LIMIT = returning("len(output) <= metadata['limit']", "output, metadata")


def with_limits(*limits):
    return [{"name": f"limit {limit}", "input": {"n": 1}, "metadata": {"limit": limit}} for limit in limits]


def test_metadata_reaches_the_code_and_never_the_agent(api, serve):
    server = serve("Four")
    run = api.evaluate(api.http_agent(server), with_limits(4, 3, None), {"evaluators": [BY_LIMIT]})
    assert [result["outcome"] for result in run["results"]] == ["passed", "failed", "ungraded"]
    assert "TypeError on line 2" in run["results"][2]["verdicts"][0]["reason"]
    assert [request.json for request in server.requests] == [{"n": 1}] * 3

    trial = {"evaluators": [BY_LIMIT], "output": "Four", "metadata": {"limit": 4}}
    assert api.post("/evaluations/evaluators/try", trial)["outcome"] == "passed"


def test_a_version_keeps_its_code(api, serve):
    run = api.evaluate(api.http_agent(serve("Four")), with_limits(4), {"evaluators": [BY_LIMIT]})
    path = f"/evaluations/datasets/{run['datasetId']}"
    refusal = api.patch(path, {"evaluators": [returning("numpy.nan")]}, expect=400)
    assert fields(refusal) == ["evaluators.0.code"]
    api.patch(path, {"evaluators": [returning("False")]})
    api.post(f"{path}/versions")
    assert api.finish(api.post(f"{path}/runs", {"datasetVersion": 1}))["passed"] == 1
    assert api.finish(api.post(f"/evaluations/runs/{run['id']}/rescore"))["failed"] == 1


def test_a_replay_has_the_metadata(api, serve):
    run = api.evaluate(api.http_agent(serve("Four")), with_limits(4, 3), {"evaluators": [returning("True", "output")]})
    labels = [{"name": "limit 4", "label": "right"}, {"name": "limit 3", "label": "wrong"}]
    api.post(f"/evaluations/runs/{run['id']}/labels", {"labels": labels})
    (check,) = api.all("/review/checks")
    new = api.post(f"/review/checks/{check['id']}/replay", {"evaluator": BY_LIMIT})
    until(lambda: api.get(f"/review/checks/{new['id']}")["change"])
    assert api.get(f"/review/checks/{new['id']}")["agreement"]["kappa"] == 1


def test_a_monitor_runs_code_that_needs_no_expected_output(api, serve):
    agent = api.http_agent(serve("OK"))
    api.publish(agent)
    path = f"/agents/{agent['key']}"
    api.put(f"{path}/monitor", {"evaluators": [python(EXAMPLE)]}, expect=400)
    check = returning("input == {'n': 1} and metadata == {}", "input, metadata")
    api.put(f"{path}/monitor", {"evaluators": [check], "sampleRate": 1})
    api.job(api.post(f"{path}/runs", {"inputs": {"n": 1}}))
    until(lambda: api.all(f"{path}/scores?outcome=passed"))


def test_code_that_takes_a_while_gets_its_full_time_in_a_run(api, serve):
    slow = returning("sum(1 for _ in range(500_000)) > 0", "output")
    assert api.evaluate(api.http_agent(serve("OK")), numbered(3), {"evaluators": [slow]})["passed"] == 3


def test_code_that_hangs_holds_up_no_other_run(api, serve):
    server = serve("OK")
    agent = api.http_agent(server)
    hanging = api.start(agent, numbered(80), {"evaluators": [ENDLESS]}, concurrency=8)
    until(lambda: len(server.requests) >= 8)
    assert api.evaluate(agent, numbered(5), {"evaluators": [returning("True", "output")]})["passed"] == 5
    assert api.run(hanging)["status"] == "running"
    api.post(f"/evaluations/runs/{hanging['id']}/cancel")
