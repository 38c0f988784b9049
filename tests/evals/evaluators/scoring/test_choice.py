import math
import random
from decimal import Decimal

import pytest

from evals.evaluators.scoring.choice import Scores, choose, leads_of
from evals.evaluators.scoring.margins import Differences
from tests.support import choices


def scores(passed, failed=0, missing=0):
    known = [1.0] * passed + [0.0] * failed
    return Scores(known + [0.0] * missing, known + [1.0] * missing)


def choice_of(*versions, costs=None, margin=0.05):
    return choose(leads_of(versions), costs or [Decimal(cost) for cost in range(len(versions))], margin)


@pytest.mark.parametrize(("losses", "cases", "margin"), [(0, 59, 0.05), (0, 14, 0.2), (1, 100, 0.05), (35, 1000, 0.05)])
def test_with_losses_alone_the_p_value_is_the_binomial_one_and_not_below_it(losses, cases, margin):
    exact = sum(math.comb(cases, k) * margin**k * (1 - margin) ** (cases - k) for k in range(losses + 1))
    differences = Differences.between([0] * losses + [1] * (cases - losses), [1] * cases)
    assert exact * 0.999 <= differences.p_value_above(-margin) <= exact * 1.06


def test_the_p_value_of_graded_scores_is_what_random_weights_give():
    rng = random.Random(1)
    differences = [rng.uniform(-0.3, 0.35) for _ in range(25)]
    trials = 20_000
    short = sum(sum(rng.expovariate(1) * (each + 0.1) for each in [*differences, -1]) <= 0 for _ in range(trials))
    assert Differences.between(differences, [0] * 25).p_value_above(-0.1) == pytest.approx(short / trials, rel=0.1)


def test_equal_scores_prove_nothing_until_there_are_enough():
    few = choice_of(scores(20), scores(20))
    assert (few.chosen, few.worth_more_cases.position) == (None, 0)
    cases = 20 + few.worth_more_cases.more_cases
    assert 59 <= cases < 120
    assert choice_of(scores(cases), scores(cases)).chosen.position == 0
    assert choice_of(scores(58), scores(58)).chosen is None


def test_the_cheapest_within_the_margin_is_chosen_and_a_cheaper_one_may_be_worth_more_cases():
    choice = choice_of(scores(100, 100), scores(188, 12), scores(193, 7), scores(199, 1), scores(200))
    assert [each.finding for each in choice.standings] == ["worse", *["undecided"] * 2, *["withinMargin"] * 2]
    assert (choice.chosen.position, choice.worth_more_cases.position) == (3, 2)
    assert choice.standings[1].more_cases is None


def test_gaps_count_against_a_version_and_for_its_rival():
    assert choice_of(scores(160, 40), scores(160, 40)).chosen.position == 0
    assert choice_of(scores(160, 0, 40), scores(200)).chosen.position == 1
    blocked = choice_of(scores(160, 40), scores(160, 0, 40))
    assert [each.finding for each in blocked.standings] == ["undecided", "withinMargin"]


def test_a_version_without_a_cost_is_a_rival_and_is_never_chosen():
    assert choice_of(scores(150, 50), scores(200), costs=[Decimal(1), None]).chosen is None


def test_of_two_that_cost_the_same_the_better_is_chosen():
    assert choice_of(scores(199, 1), scores(200), costs=[Decimal(1)] * 2).chosen.position == 1


@pytest.mark.parametrize("versions", [[scores(3)], [scores(3), scores(4)], [scores(0), scores(0)]])
def test_versions_must_have_the_same_cases(versions):
    with pytest.raises(ValueError, match="same cases"):
        leads_of(versions)


@pytest.mark.parametrize("kind", choices.KINDS)
@pytest.mark.parametrize(("cheap_versions", "cases", "margin"), [(1, 10, 0.2), (1, 70, 0.05), (3, 25, 0.2)])
def test_a_version_just_past_the_margin_is_chosen_at_most_once_in_twenty(kind, cheap_versions, cases, margin):
    assert choices.wrong_share(kind, cheap_versions, cases, margin, trials=400) <= 0.05


@pytest.mark.parametrize("kind", [choices.few_flips, choices.graded])
def test_an_equal_cheaper_version_is_mostly_chosen(kind):
    assert choices.chosen_shares(kind, [0.1, 0, 0], 300, 0.05, trials=50)[1] >= 0.8


def test_the_cases_that_are_asked_for_decide_about_four_times_in_five():
    share = choices.decided_with_more_cases(choices.few_flips, [0.01, 0], 50, 0.05, 150, like_those_seen=True)
    assert 0.72 <= share <= 0.95
