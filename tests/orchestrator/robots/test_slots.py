import asyncio
import socket
import threading

import uvloop
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.outbound.client import Network
from orchestrator.outbound.guard import Destination
from orchestrator.robots.slots import Lane, Slots
from orchestrator.robots.threads import FairThreads

SLOTS = Slots(shared=100, assured=25, spare=800)
FIRST, SECOND, THEIRS = Lane("ours", 1), Lane("ours", 2), Lane("theirs", 1)
PLENTY = 10**6


def test_a_lone_lane_gets_all_shared_slots_and_no_more():
    assert SLOTS.divide([], {FIRST: PLENTY}) == {FIRST: 100}


def test_workspaces_share_evenly_and_then_their_lanes():
    assert SLOTS.divide([], dict.fromkeys([FIRST, SECOND, THEIRS], PLENTY)) == {FIRST: 25, SECOND: 25, THEIRS: 50}


def test_what_a_lane_does_not_want_goes_to_others():
    assert SLOTS.divide([], {FIRST: PLENTY, THEIRS: 3}) == {FIRST: 97, THEIRS: 3}


def test_a_latecomer_gets_spare_slots_and_then_the_ones_that_come_free():
    wanted = {FIRST: PLENTY, SECOND: PLENTY}
    assert SLOTS.divide([FIRST] * 100, wanted) == {SECOND: 25}
    assert SLOTS.divide([FIRST] * 70 + [SECOND] * 25, wanted) == {SECOND: 5}


def test_a_workspace_with_any_number_of_hanging_lanes_leaves_room_for_another():
    running = []
    for number in range(300):
        lane = Lane("ours", number)
        assert number > 100 or SLOTS.has_room(running, lane)
        running += SLOTS.divide(running, {lane: PLENTY}).elements()
    assert len(running) == SLOTS.most_for_a_workspace
    assert SLOTS.divide(running, {THEIRS: PLENTY}) == {THEIRS: 25}


@given(st.lists(st.dictionaries(st.builds(Lane, st.integers(0, 3), st.integers(0, 5)), st.integers(0, 9)), max_size=6))
def test_no_limit_is_ever_passed_and_no_shared_slot_is_left_idle(rounds):
    slots = Slots(shared=6, assured=2, spare=4)
    running = []
    for wanted in rounds:
        granted = slots.divide(running, wanted)
        running += granted.elements()
        assert all(count <= wanted[lane] for lane, count in granted.items())
        assert len(running) <= 10
        assert all(sum(lane.workspace == workspace for lane in running) <= 8 for workspace in range(4))
        assert len(running) >= 6 or granted.total() == sum(wanted.values())


def test_threads_that_hang_hold_up_only_their_own_lane(release):
    threads = FairThreads(Slots(shared=2, assured=1, spare=2), "test")
    called = []
    hanging = [threads.submit(FIRST, release.wait) for _ in range(5)]
    assert threads.submit(FIRST, lambda: called.append(True)).cancel()
    last = threads.submit(FIRST, lambda: 1 / 0)
    assert threads.submit(SECOND, lambda: "done").result(10) == "done"
    assert not last.running()
    release.set()
    assert all(one.result(10) for one in hanging)
    assert isinstance(last.exception(10), ZeroDivisionError)
    assert called == []


def test_names_whose_lookups_hang_hold_up_no_other_name(serve, release, monkeypatch):
    server = serve("OK")
    real_lookup = socket.getaddrinfo
    hanging = threading.Semaphore(0)

    def look_up(host, *arguments, **options):
        if host == "healthy.invalid":
            return real_lookup("127.0.0.1", *arguments, **options)
        hanging.release()
        release.wait()
        raise socket.gaierror

    async def main():
        network = Network()

        def ask(host):
            channel = network.channel(Destination(host, server.server_port, approved=True))
            return asyncio.create_task(channel.send("GET", f"http://{host}:{server.server_port}", [], b""))

        calls = [ask(f"hanging-{number}.invalid") for number in range(50)]
        for _ in calls:
            assert await asyncio.to_thread(hanging.acquire, timeout=10)
        reply = await asyncio.wait_for(ask("healthy.invalid"), 10)
        release.set()
        errors = await asyncio.gather(*calls, return_exceptions=True)
        await network.close()
        return reply, errors

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    reply, errors = uvloop.run(main())
    assert reply.body == b"OK"
    assert all("the host name is not known" in str(error) for error in errors)
