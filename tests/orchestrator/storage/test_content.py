import random
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.text import jsontext
from tests.support.prose import prose
from tests.support.servers import completion
from tests.support.waiting import until

SIZE = 200_000


def stored_characters(api):
    """How much the workspace's cases, jobs and results hold, with each of their pieces counted once."""
    from django.apps import apps

    from orchestrator.models import Piece
    from orchestrator.storage.content.fields import AsStored, content_fields

    columns = []
    for model in apps.get_models():
        for field in content_fields(model):
            rows = model.objects.filter(**{field.workspace_path: api.id})
            columns += filter(None, rows.values_list(AsStored(field.name), flat=True))
    digests = {digest for column in columns for digest in digests_in(column)}
    pieces = Piece.objects.filter(digest__in=digests).values_list("text", flat=True)
    return sum(map(len, columns)) + sum(map(len, pieces))


def digests_in(column):
    segments = jsontext.loads(column[1:]) if column.startswith("#") else []
    return [segment[1:] for segment in segments if segment.startswith("#")]


def new_job(api, inputs):
    from django.db import transaction

    from orchestrator.models import Job

    with transaction.atomic():
        return Job.objects.create(workspace_id=api.id, traffic="trial", status="completed", inputs=inputs)


def pieces_of(job):
    from orchestrator.models import Job, Piece
    from orchestrator.storage.content.fields import AsStored

    digests = digests_in(Job.objects.values_list(AsStored("inputs"), flat=True).get(id=job.id))
    assert digests
    return Piece.objects.filter(digest__in=digests)


def documents(count):
    return [{"name": f"case-{n}", "input": {"document": prose(SIZE, n)}, "expectedOutput": "OK"} for n in range(count)]


def many_small_values(count):
    lines = [[{"n": n, "text": prose(60, f"{case} {n}")} for n in range(2000)] for case in range(count)]
    return [{"name": f"case-{n}", "input": {"document": lines[n]}, "expectedOutput": "OK"} for n in range(count)]


@pytest.mark.parametrize("make_cases", [documents, many_small_values])
@pytest.mark.parametrize("kind", ["prompt", "whole input", "http"])
def test_a_further_version_and_a_repeated_run_add_almost_nothing(api, serve, make_cases, kind):
    if kind == "http":
        agent = api.http_agent(serve("OK"))
    else:
        agent = api.prompt_agent(serve(completion("OK")), prompt="Read {{ document }}" if kind == "prompt" else None)
    cases = make_cases(3)
    size = len(jsontext.dumps(cases))
    first = api.evaluate(agent, cases)
    assert first["passed"] == 3
    after_one_run = stored_characters(api)
    assert size * 0.95 < after_one_run < size * 2.2

    path = f"/evaluations/datasets/{first['datasetId']}"
    api.post(f"{path}/items", {"items": [{"input": {"document": "short"}, "expectedOutput": "OK"}]})
    api.post(f"{path}/versions")
    second = api.finish(api.post(f"{path}/runs", {"repeats": 2}))
    assert second["passed"] == 4
    assert stored_characters(api) - after_one_run < size * 0.05
    assert api.get(f"/jobs/{api.results(second)[1]['jobId']}")["inputs"] == cases[1]["input"]


def test_a_document_is_shared_by_cases_and_prompts_that_put_other_words_around_it(api, serve):
    document = prose(SIZE, "shared")
    cases = [{"input": {"question": f"Question {n}?", "document": document}, "expectedOutput": "OK"} for n in range(5)]
    agent = api.prompt_agent(serve(completion("OK")), prompt="{{ question }}\n{{ document }}\n{{ question }}")
    assert api.evaluate(agent, cases)["passed"] == 5
    assert stored_characters(api) < SIZE * 2


def test_a_search_finds_text_anywhere_in_a_large_case_and_nothing_else(api):
    document = random.Random(1).randbytes(20_000).hex()
    dataset = api.dataset([{"name": "a", "input": {"document": document}}, {"name": "b", "input": {}}])
    pieces = pieces_of(new_job(api, {"document": document}))

    def found(text):
        return [
            case["name"] for case in api.http.get(f"{dataset['path']}/items", params={"search": text}).json()["items"]
        ]

    ends = sorted(document.index(piece.text.strip('"')) + len(piece.text) for piece in pieces)
    assert len(ends) > 2
    for end in ends[:-1]:
        assert found(document[end - 10 : end + 10].upper()) == ["a"]
    assert found(pieces[0].digest) == []


def test_two_workspaces_share_no_piece(api, new_workspace):
    inputs = {"document": prose(20_000, "both")}
    ours, again, theirs = (set(pieces_of(new_job(owner, inputs))) for owner in (api, api, new_workspace()))
    assert ours == again
    assert ours.isdisjoint(theirs)


large_texts = st.builds(
    lambda around, size, seed: around + prose(size, seed) + around,
    st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from('\x00\x01#="\\'), max_size=20),
    st.sampled_from([0, 4090, 4096, 30_000]),
    st.integers(0, 3),
)
leaves = large_texts | st.sampled_from([None, True, 1, Decimal("1.10"), "\ud83d", "🧾" * 20_000, [7] * 3000])
values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(large_texts, inner), max_leaves=6)


def test_any_value_reads_back_exactly(api):
    from orchestrator.models import Job

    @settings(max_examples=60)
    @given(values)
    def check(value):
        job = new_job(api, {"value": value})
        assert jsontext.dumps(Job.objects.get(id=job.id).inputs) == jsontext.dumps({"value": value})

    check()


def test_a_value_with_a_missing_piece_is_not_read_as_a_shorter_one(api):
    job = new_job(api, {"document": prose(SIZE, "damaged")})
    as_json = jsontext.dumps(job.inputs)
    next(piece for piece in pieces_of(job) if 50_000 < as_json.index(piece.text) < 150_000).delete()
    with pytest.raises(ValueError, match="Invalid control character"):
        job.refresh_from_db()
    job.delete()


def test_only_pieces_that_no_row_lists_are_freed(api):
    from orchestrator.models import Piece
    from orchestrator.storage.content.freeing import free_unused_content

    both, only_deleted = prose(30_000, "both"), prose(30_000, "only")
    kept, deleted = new_job(api, {"a": both}), new_job(api, {"a": both, "b": only_deleted})
    digests = [piece.digest for piece in pieces_of(deleted)]
    deleted.delete()
    free_unused_content()
    # A sweep of another test may have taken these pieces over.
    until(lambda: set(Piece.objects.filter(digest__in=digests)) == set(pieces_of(kept)))
    kept.refresh_from_db()
    assert kept.inputs == {"a": both}


def test_a_piece_that_is_used_again_during_a_sweep_stays(api):
    from django.db import connection, transaction

    from orchestrator.storage.content.freeing import delete_marked, mark_unused
    from orchestrator.storage.records import new_id

    inputs = {"document": prose(30_000, "again")}
    new_job(api, inputs).delete()
    sweep = new_id()
    mark_unused(sweep)

    def finish_the_sweep():
        delete_marked(sweep)
        connection.close()

    sweeper = threading.Thread(target=finish_the_sweep)
    with transaction.atomic():
        job = new_job(api, inputs)
        sweeper.start()  # it cannot see the job yet
        sweeper.join(0.5)  # on SQLite it waits for this transaction
    sweeper.join()
    job.refresh_from_db()
    assert job.inputs == inputs


def test_a_reader_that_waited_for_a_rows_lock_gets_the_pieces_that_were_stored_meanwhile(api, shared):
    from django.db import connection, transaction

    from orchestrator.models import Job

    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no locks on rows")
    job = new_job(api, {})
    output = prose(SIZE, api.id)

    def lock_and_read():
        try:
            with transaction.atomic():
                return Job.objects.select_for_update().get(id=job.id).output
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            job.change(output=output)
            read = pool.submit(lock_and_read)
            until(lambda: shared.query("SELECT 1 FROM pg_locks WHERE NOT granted"))
        assert read.result() == output
