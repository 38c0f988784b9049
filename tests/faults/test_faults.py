"""Real processes that are killed, frozen and cut off in the middle of a run."""

import contextlib
import os
import random
import signal
import time

import psycopg
import pytest

from tests.faults.trial import Trial
from tests.support.api import client, numbered
from tests.support.services import throwaway_services
from tests.support.waiting import until

pytestmark = pytest.mark.faults

KILLS = int(os.environ.get("SETPOINT_TEST_KILLS", 4))
PAST_THE_LEASE = 5  # seconds


@pytest.mark.parametrize("database", ["postgresql", "sqlite"])
def test_robots_are_killed_at_random(install, services, serve, database):
    installation, chance = install(services if database == "postgresql" else None), random.Random(7)
    trial = Trial(installation, serve, cases=300 + 250 * KILLS)
    for _ in range(KILLS):
        until(lambda: len(installation.query("SELECT id FROM evals_share WHERE slots > 0")) >= 1)
        time.sleep(chance.uniform(0, 1))
        trial.robots.pop(chance.randrange(2)).kill()
        trial.note_what_is_stored()
        trial.robots.append(installation.robot())
        trial.wait_for_progress()
    trial.conclude(KILLS)


def test_a_robot_frozen_inside_a_transaction_holds_nobody_up_and_changes_nothing_when_it_thaws(
    install, services, serve
):
    installation = install(services)
    trial = Trial(installation, serve, cases=900)
    frozen = trial.robots[0]

    def holds_the_run():
        frozen.send_signal(signal.SIGSTOP)
        time.sleep(0.15)
        stuck = "state = 'idle in transaction' AND backend_xid IS NOT NULL AND now() - state_change > '0.12 s'"
        if installation.query(f"SELECT 1 FROM pg_stat_activity WHERE {stuck} AND query LIKE '%evals_%'"):
            return True
        frozen.send_signal(signal.SIGCONT)
        return False

    until(holds_the_run, 60)
    until(lambda: len(installation.query("SELECT id FROM evals_share")) == 1)
    trial.wait_for_progress()
    frozen.send_signal(signal.SIGCONT)
    until(lambda: len(installation.query("SELECT id FROM evals_share")) == 2)
    trial.conclude()


def test_the_broker_is_wiped_and_then_gone(install, services, serve):
    installation = install(services)
    trial = Trial(installation, serve, robots=1)
    services.redis.wipe()
    trial.wait_for_progress()
    services.redis.crash()
    try:
        assert trial.conclude() == 0
        assert (
            trial.api.finish(trial.api.post(f"/evaluations/datasets/{trial.run['datasetId']}/runs"))["done"]
            == trial.cases
        )
    finally:
        services.redis.start()


def test_the_database_crashes_and_stays_away_past_the_lease(install, services, serve, release):
    installation = install(services)
    trial = Trial(installation, serve)
    api, service = trial.api, serve(lambda request: release.wait() and "Booked")
    api.publish(agent := api.http_agent(service))
    job = api.post(f"/agents/{agent['key']}/runs", {"inputs": {}})
    until(lambda: service.active)
    services.postgres.crash()
    try:
        release.set()
        probes = [client(api.url).get(path).status_code for path in ("/healthz", "/readyz")]
        assert (probes, api.get("/agents", expect=503)["code"]) == ([200, 503], "unavailable")
        assert client(api.url).get(api.login_url).status_code == 503
        time.sleep(PAST_THE_LEASE)
    finally:
        services.postgres.start()
    assert api.login_url not in installation.output()
    trial.wait_for_progress()
    trial.conclude()
    assert (api.job(job)["output"], len(service.requests)) == ("Booked", 1)


def test_a_claim_that_fails_once_does_not_hang_the_run(install, services, serve):
    installation = install(services)
    installation.serve("--no-robot")
    api = installation.workspace()
    run = api.start(api.http_agent(serve("OK")), numbered(2), concurrency=1)
    with psycopg.connect(installation.environment["DATABASE_URL"]) as database:
        database.execute("""
            UPDATE evals_pendingcase SET deaths = 2;
            CREATE SEQUENCE claims;
            CREATE FUNCTION fail_once() RETURNS trigger LANGUAGE plpgsql AS
                $$ BEGIN IF nextval('claims') = 1 THEN RAISE disk_full; END IF; RETURN NEW; END $$;
            CREATE TRIGGER claiming BEFORE UPDATE ON evals_pendingcase FOR EACH ROW EXECUTE FUNCTION fail_once()
        """)
    installation.robot()
    assert api.finish(run)["passed"] == 2


def test_the_web_server_is_killed_and_another_takes_over(install, services, serve):
    installation = install(services)
    trial = Trial(installation, serve)
    trial.web.kill()
    trial.wait_for_progress()
    installation.serve("--no-robot", "--port", trial.api.url.rpartition(":")[2])
    assert trial.conclude() == 0


def test_robots_drain_one_after_the_other_and_repeat_nothing(install, services, serve):
    installation = install(services)
    trial = Trial(installation, serve, cases=900)
    for robot in list(trial.robots):
        robot.terminate()
        assert robot.wait(20) == 0
        installation.robot()
        trial.wait_for_progress()
    assert trial.conclude() == 0


@pytest.mark.parametrize("database", ["postgresql", "sqlite"])
def test_the_disk_fills_up(small_disk, install, serve, database):
    with throwaway_services(small_disk) if database == "postgresql" else contextlib.nullcontext() as services:
        installation = install(services, None if services else small_disk)
        trial = Trial(installation, serve, cases=2500)
        if not services:
            until(lambda: installation.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0] == 0)  # or it has room to spare
        ballast = small_disk / "ballast"
        with contextlib.suppress(OSError), ballast.open("wb", buffering=0) as file:
            while file.write(bytes(4096)):
                pass
        until(lambda: any(words in installation.output() for words in ("disk is full", "No space left")), 60)
        time.sleep(PAST_THE_LEASE)
        ballast.unlink()
        with contextlib.suppress(psycopg.OperationalError):
            trial.wait_for_progress()
        trial.conclude()
        installation.close()
