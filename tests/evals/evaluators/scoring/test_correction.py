import json
import random
from statistics import covariance, fmean, pvariance, variance

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.evaluators.base import Sample, Subject
from evals.evaluators.registry import stored_spec
from evals.evaluators.scoring.correction import CorrectedRate, SampledAnswer
from evals.evaluators.scoring.statistics import Z_95


def answers(true_passes=0, false_passes=0, true_fails=0, false_fails=0):
    counts = {(True, True): true_passes, (True, False): false_passes, (False, False): true_fails}
    counts[False, True] = false_fails
    return [SampledAnswer(*answer) for answer, count in counts.items() for _ in range(count)]


def drawn_from(run, size, seed):
    sample = random.Random(seed).sample(run, size)
    return CorrectedRate(len(run), 0, sum(answer.passed for answer in run), sample)


def width(interval):
    return interval[1] - interval[0]


def coverage(run, estimates):
    truth = fmean(answer.is_right for answer in run)
    return fmean(estimate.interval[0] <= truth <= estimate.interval[1] for estimate in estimates)


@pytest.fixture(scope="module")
def gsm8k(public_data):
    """The verdicts of `contains` on GSM8K's 175b_verification (OpenAI, MIT licence), with the published labels."""
    contains = stored_spec({"type": "contains"})
    run = []
    for line in (public_data / "gsm8k" / "example_model_solutions.jsonl").read_text().splitlines():
        row = json.loads(line)
        answer = row["175b_verification"]
        sample = Sample({}, row["ground_truth"].rpartition("A: ")[2], Subject(answer["solution"]))
        run.append(SampledAnswer(contains.verdict(sample).outcome == "passed", answer["is_correct"]))
    return run


def test_on_gsm8k_100_labels_give_an_interval_that_holds_and_is_narrower_than_theirs_alone(gsm8k):
    assert [round(fmean(column), 3) for column in zip(*gsm8k, strict=True)] == [0.668, 0.563]
    estimates = [drawn_from(gsm8k, 100, seed) for seed in range(1000)]
    assert coverage(gsm8k, estimates) >= 0.93
    assert all(width(one.interval) < width(one.interval_of_labels_alone) for one in estimates)


def test_the_figures_follow_the_published_formula():
    sample = answers(true_passes=50, false_passes=15, true_fails=30, false_fails=5)
    scores, labels = ([float(value) for value in column] for column in zip(*sample, strict=True))
    others = [1.0] * 600 + [0.0] * 300
    weight = covariance(labels, scores) / ((1 + 100 / 900) * variance(scores))
    mistakes = [label - weight * score for label, score in zip(labels, scores, strict=True)]
    rate = weight * fmean(others) + fmean(mistakes)
    margin = Z_95 * (weight**2 * pvariance(others) / 900 + variance(mistakes) / 100) ** 0.5

    corrected = CorrectedRate(1000, 0, 665, sample)
    assert (corrected.rate, *corrected.interval) == pytest.approx((rate, rate - margin, rate + margin))
    with_errors = CorrectedRate(2000, 1000, 665, sample)
    assert (with_errors.rate, with_errors.interval[1]) == pytest.approx((rate / 2, (rate + margin) / 2))


@pytest.mark.parametrize("sample", [answers(true_passes=100), answers(true_passes=60, true_fails=40)])
def test_a_sample_without_a_disagreement_still_has_an_interval(sample):
    passed = sum(answer.passed for answer in sample) * 1000
    corrected = CorrectedRate(100_000, 0, passed, sample)
    assert corrected.rate - corrected.interval[0] == pytest.approx(0.037, abs=0.001)


@pytest.mark.parametrize("false_passes", [20, 60, 120])
def test_the_interval_holds_for_a_judge_that_is_rarely_wrong(false_passes):
    run = answers(true_passes=1600, false_passes=false_passes, true_fails=400 - false_passes)
    assert coverage(run, [drawn_from(run, 100, seed) for seed in range(500)]) >= 0.92


def test_the_labels_that_it_asks_for_halve_the_interval():
    run = answers(true_passes=5500, false_passes=1100, true_fails=3300, false_fails=100)
    ratios = []
    for seed in range(50):
        first = drawn_from(run, 100, seed)
        ratios.append(width(drawn_from(run, 100 + first.labels_to_halve, seed).interval) / width(first.interval))
    assert fmean(ratios) == pytest.approx(0.5, abs=0.03)
    assert drawn_from(run[::50], 100, 0).labels_to_halve is None


def test_skipping_the_hard_answers_cannot_raise_the_rate():
    """The answers that the judge wrongly passes are the ones that reviewers skip."""
    sample = answers(true_passes=55, true_fails=30) + [SampledAnswer(True, None)] * 15
    corrected = CorrectedRate(1000, 0, 700, sample)
    assert corrected.rate == pytest.approx(0.55)
    assert corrected.interval[1] > 0.7


@given(
    st.lists(st.builds(SampledAnswer, st.booleans(), st.none() | st.booleans()), min_size=2, max_size=60),
    *[st.integers(0, 50)] * 3,
)
def test_the_rate_is_within_its_interval_which_is_never_a_point(sample, other_passes, other_fails, errors):
    passed = sum(answer.passed for answer in sample) + other_passes
    corrected = CorrectedRate(len(sample) + other_passes + other_fails + errors, errors, passed, sample)
    low, high = corrected.interval
    assert 0 <= low <= corrected.rate <= high <= 1
    assert low < high
    assert corrected.labels_to_halve is None or 0 < corrected.labels_to_halve <= other_passes + other_fails
