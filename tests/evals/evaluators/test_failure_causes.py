import json

import pytest

from evals.evaluators.base import NoVerdict
from evals.evaluators.failure_causes import MOST_CAUSES, CauseFinder, assign_causes


def assigned(causes, failures, known=()):
    reply = json.dumps({"causes": [{"name": name, "failures": numbers} for name, numbers in causes]})
    assignment = assign_causes(reply, "", failures, [{"name": name, "description": "Known."} for name in known])
    return [cause["name"] for cause in assignment.causes], assignment.cause_by_failure


def test_what_the_model_left_out_invented_or_put_in_two_causes_is_not_grouped():
    causes = [("A", [1, 1, 2, 0, -1, 99, True, "3", 4.5, [5]]), ("B", [2, 6]), ("Invented", [7]), ("Empty", [])]
    assert assigned(causes, failures=6) == (["A", "B"], {1: 1, 6: 2})


def test_a_known_cause_keeps_its_number_however_it_is_spelled():
    causes = [("New\n\x00one", [1]), ("wrong  SUM.", [2]), ("Wrong sum", [2, 3])]
    assert assigned(causes, 3, known=["Rude", "Wrong sum"]) == (["Rude", "Wrong sum", "New one"], {1: 3, 2: 2, 3: 2})


def test_beyond_the_limit_the_rarest_causes_are_dropped():
    causes = [(f"Rare {number}", [number]) for number in range(1, 11)] + [("Common", [11, 12])]
    names, cause_by_failure = assigned(causes, 12)
    assert (len(names), names[0], len(cause_by_failure)) == (MOST_CAUSES, "Common", MOST_CAUSES + 1)


@pytest.mark.parametrize(
    "reply",
    ["They are all bad.", '{"causes": 3}', '{"causes": ["A"]}', '{"causes": [{"name": " ", "failures": [1]}]}'],
)
def test_an_unusable_reply_is_refused(reply):
    with pytest.raises(NoVerdict):
        CauseFinder().read_reply(reply)
