"""The retry layer finds a service's rate. Time is simulated, so these are no timed tests."""

import asyncio
import math
import random
from uuid import uuid4

import pytest

from orchestrator.calls.call import Call
from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.calls.pacing.line import now
from orchestrator.calls.pacing.stated import StatedLimits, Usage
from tests.orchestrator.calls.simulation import (
    Bucket,
    Chance,
    FixedWindow,
    Provider,
    SlidingWindow,
    http_failure,
    on_a_fake_clock,
    policy,
    send_all,
)

HINTS = ["none", "rounded", "exact"]


def between(dice, low, high):
    return math.exp(dice.uniform(math.log(low), math.log(high)))


def in_span(times, start, end):
    return sum(start <= time < end for time in times)


@pytest.mark.parametrize("robots", [1, 2])
@pytest.mark.parametrize("concurrency", [10, 50, 200])
@pytest.mark.parametrize("hint", ["none", "rounded"])
def test_fifty_a_second_with_a_burst_of_five(hint, concurrency, robots):
    provider = Provider(Bucket(50, 5), hint=hint)
    assert 1500 / on_a_fake_clock(send_all(provider, 1500, concurrency, robots)) >= 45
    assert provider.refused < concurrency + 150


@pytest.mark.parametrize("seed", range(30))
def test_a_bucket_that_is_drawn_at_random_is_used_to_the_full(seed):
    dice = random.Random(seed)
    rate = between(dice, 0.1, 100)
    latency = between(dice, 0.01, 20)
    concurrency = min(int(rate * latency * 2) + dice.choice([10, 50, 200]), 500)
    bucket = Bucket(rate, dice.choice([3, 5, 10, 60]))
    provider = Provider(bucket, min(latency, concurrency / rate / 3), dice.choice(HINTS), between(dice, 0.001, 0.05))
    requests = 400 + int(rate * 30)
    on_a_fake_clock(send_all(provider, requests, concurrency, robots=dice.choice([1, 1, 2, 3])), seed)
    assert bucket.seconds_for(requests) / provider.accepted[-1] >= 0.85
    assert provider.refused < concurrency + (0.6 if rate > 1 else 1) * requests


@pytest.mark.parametrize("seed", range(12))
def test_a_window_of_a_minute_that_is_drawn_at_random_is_used_to_the_full(seed):
    dice = random.Random(seed)
    most = int(between(dice, 5, 500))
    window = dice.choice([FixedWindow, SlidingWindow])(most, 60)
    provider = Provider(window, between(dice, 0.05, 1), dice.choice(HINTS), between(dice, 0.001, 0.05))
    on_a_fake_clock(send_all(provider, most * 7, dice.choice([10, 50, 200]), robots=dice.choice([1, 2])), seed)
    assert in_span(provider.accepted, 0, 360) >= 0.9 * most * 6


@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize(("before", "after"), [(50, 5), (5, 50), (20, 30), (30, 20)])
def test_a_limit_that_rises_or_falls_is_followed(before, after, hint):
    provider = Provider(Bucket(before, 5), hint=hint)
    refused = []

    async def change_and_send():
        loop = asyncio.get_running_loop()
        loop.call_at(20, setattr, provider.limiter, "rate", after)
        loop.call_at(35, lambda: refused.append(provider.refused))
        loop.call_at(55, lambda: refused.append(provider.refused))
        await send_all(provider, before * 20 + after * 40, 50)

    on_a_fake_clock(change_and_send())
    assert in_span(provider.accepted, 35, 55) >= 0.95 * after * 20
    assert refused[1] - refused[0] <= 0.2 * after * 20


@pytest.mark.parametrize("seed", range(10, 14))
@pytest.mark.parametrize("share", [0.05, 0.15, 0.3])
def test_refusals_that_come_by_chance_do_not_slow_requests_down_without_end(share, seed):
    provider = Provider(Chance(share), latency=1)
    seconds_without_refusals = 100
    assert on_a_fake_clock(send_all(provider, 1000, 10), seed) < 1.6 * seconds_without_refusals


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("share", "most_seconds"), [(0.4, 200), (0.5, 250), (0.7, 500)])
def test_a_service_that_refuses_most_requests_by_chance_answers_them_all(share, most_seconds, seed):
    assert on_a_fake_clock(send_all(Provider(Chance(share), latency=1), 300, 10), seed) < most_seconds


def test_a_service_that_refuses_nothing_is_never_waited_for():
    provider = Provider(Bucket(1e9, 1e9), latency=0, travel=0)
    assert on_a_fake_clock(send_all(provider, 500, 10)) == 0


def test_production_goes_ahead_of_evaluations_and_its_wait_is_no_part_of_its_duration():
    provider = Provider(Bucket(1, 3), latency=0.1)
    retries = policy()
    production = Call({}, "production")

    async def send():
        others = asyncio.gather(*(retries.run(Call({}, "evaluation"), provider.answer) for _ in range(100)))
        await asyncio.sleep(20)
        await retries.run(production, provider.answer)
        answered_at = now()
        await others
        return answered_at

    assert 20.5 < on_a_fake_clock(send()) < 26
    assert production.seconds < 0.5


def refuse_one_among_others(provider):
    """Returns the seconds after which a request that is always refused fails, while five others are kept in flight."""
    retries = policy()

    async def refuse(span):
        await asyncio.sleep(0.01)
        raise http_failure(429)

    async def keep_sending():
        while True:
            await retries.run(Call({}, "production"), provider.answer)

    async def send():
        others = [asyncio.create_task(keep_sending()) for _ in range(5)]
        await asyncio.sleep(1)
        with pytest.raises(Failure, match="Gave up"):
            await asyncio.wait_for(retries.run(Call({}, "production"), refuse), 900)
        for other in others:
            other.cancel()
        return now()

    return on_a_fake_clock(send())


def test_a_request_that_is_always_refused_ends_as_an_error_and_holds_up_no_other():
    provider = Provider(Bucket(1e9, 1e9), latency=0.1)
    seconds = refuse_one_among_others(provider)
    assert 130 < seconds < 150
    assert len(provider.accepted) > 0.85 * 5 / 0.102 * seconds


def test_a_request_that_is_always_refused_ends_though_waiting_helps_the_others():
    assert 300 < refuse_one_among_others(Provider(Chance(0.1), latency=1)) < 600


def stated(requests_per_minute=None, tokens_per_minute=None):
    booked_until = 0

    async def book(seconds):
        nonlocal booked_until
        await asyncio.sleep(0.002)
        begins = max(booked_until, now())
        booked_until = begins + seconds
        return begins - now()

    return StatedLimits(uuid4(), requests_per_minute, tokens_per_minute, book)


def send_within(limits, robots, requests, tokens_of):
    """Returns when each request was sent, and its tokens."""
    sent = []
    left = iter(range(requests))

    async def work(retries):
        for number in left:
            usage = Usage(in_the_prompt=100)

            async def answer(span, usage=usage, number=number):
                sent.append((now(), tokens_of(number)))
                await asyncio.sleep(0.2)
                usage.reported = tokens_of(number)

            await retries.run(Call({}, "evaluation"), answer, usage=usage)

    async def send():
        policies = [policy(limits) for _ in range(robots)]
        await asyncio.gather(*(work(policies[number % robots]) for number in range(60)))

    on_a_fake_clock(send())
    return sent


@pytest.mark.parametrize("robots", [1, 3])
@pytest.mark.parametrize("per_minute", [6, 100, 3000])
def test_stated_requests_a_minute_hold_over_all_robots(per_minute, robots):
    times = [at for at, _ in send_within(stated(per_minute), robots, per_minute * 2 + 1, lambda number: 100)]
    assert 119.9 <= times[-1] - times[0] <= 125
    bursts = [times[index + 2] - times[index] for index in range(len(times) - 2)]
    assert min(bursts) > 60 / per_minute


@pytest.mark.parametrize("robots", [1, 3])
@pytest.mark.parametrize("most_tokens", [200, 5000])
def test_stated_tokens_a_minute_hold_though_replies_differ_from_their_estimates(most_tokens, robots):
    sizes = [random.Random(number).randint(110, most_tokens) for number in range(600)]
    limit = sum(sizes) // 5
    sent = send_within(stated(10_000, limit), robots, len(sizes), sizes.__getitem__)
    for minute in range(4):
        used = sum(tokens for at, tokens in sent if minute <= at / 60 < minute + 1)
        assert 0.9 * limit < used < 1.1 * limit
    assert 0.97 < sent[-1][0] / 300 < 1.05


def test_a_huge_prompt_that_is_rejected_holds_up_its_connection_for_a_minute_at_most():
    retries = policy(stated(tokens_per_minute=30_000))

    async def reject(span):
        raise Failure(ErrorKind.BAD_REQUEST, "The prompt is too long.")

    async def send():
        with pytest.raises(Failure):
            await retries.run(Call({}, "evaluation"), reject, usage=Usage(in_the_prompt=2_000_000))
        await retries.run(Call({}, "production"), lambda span: asyncio.sleep(0), usage=Usage(in_the_prompt=100))
        return now()

    assert on_a_fake_clock(send()) < 61
