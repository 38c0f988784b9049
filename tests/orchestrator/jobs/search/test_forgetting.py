"""The index follows deletions, retention, backups and upgrades."""

import secrets
from datetime import UTC, datetime, timedelta

from orchestrator.jobs.models import Job
from orchestrator.jobs.retention import apply_retention
from orchestrator.jobs.search.purging import purge_deleted_terms
from orchestrator.traces.models import ReceivedTrace
from tests.evals.deleting.searching import assert_gone, delete, files_with, tables_with
from tests.orchestrator.jobs.search.talking import found, talk
from tests.support.api import Api
from tests.upgrades.test_upgrades import RELEASE, read_fixture, upgrade, write_database


def new_word():
    """Returns a word, and its end. SQLite's index stores only what a term does not share with the one before it."""
    end = secrets.token_hex(12)
    return f"Secret{secrets.token_hex(4)}{end}", end


def test_a_deleted_traces_words_are_in_no_file(api, shared, tmp_path):
    word, end = new_word()
    trace = talk(api, f"I am {word.upper()}")  # so that only the index has it in small letters
    kept = talk(api, "I am staying")
    assert found(api, word) == [trace]
    assert tables_with(end) == {"SearchEntry.terms"}
    assert files_with(shared, end)
    delete(api, traceId=trace)
    assert (found(api, word), found(api, "I am")) == ([], [kept])
    assert_gone(shared, end, tmp_path)


def test_words_that_retention_deleted_are_not_found_and_in_no_backup(api, shared, tmp_path):
    word, end = new_word()
    trace = talk(api, word.upper())
    assert found(api, word) == [trace]
    long_ago = datetime.now(UTC) - timedelta(days=3)
    Job.objects.filter(workspace=api.id).update(created_at=long_ago)
    ReceivedTrace.objects.filter(workspace=api.id).update(received_at=long_ago)
    api.patch("/settings", {"traceRetentionDays": 1})
    apply_retention()
    assert (found(api, word), tables_with(end)) == ([], set())
    shared.sp("admin", "backup", str(tmp_path / "backup")).check_returncode()
    assert end.encode() not in (tmp_path / "backup").read_bytes()
    if not shared.environment.get("DATABASE_URL"):
        purge_deleted_terms()
        assert (
            shared.query(f"SELECT id FROM orchestrator_searchindex_data WHERE instr(block, CAST('{end}' AS BLOB))")
            == []
        )


def test_an_earlier_releases_jobs_are_found_and_a_restore_replaces_the_index(installation, tmp_path):
    fixture = read_fixture(RELEASE)
    link = upgrade(installation, write_database(fixture, tmp_path / "old"), "migrated")
    installation.serve("--no-robot")
    api = Api(installation.url, **fixture["workspace"] | {"loginUrl": link})
    old = next(job for job in api.all("/jobs?traffic=production") if job["output"])
    assert old["traceId"] in found(api, old["output"][:200].split()[0])

    before = talk(api, "zebra before")
    assert found(api, "zebra") == [before]
    unindexed = talk(api, "zebra unindexed")
    installation.sp("admin", "backup", str(tmp_path / "backup")).check_returncode()
    after = talk(api, "zebra afterwards")
    assert found(api, "afterwards") == [after]
    installation.sp("admin", "restore", str(tmp_path / "backup"), "--replace").check_returncode()
    assert (found(api, "zebra"), found(api, "afterwards")) == ([unindexed, before], [])
