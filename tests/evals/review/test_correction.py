import pytest

from tests.support.api import numbered
from tests.support.cli import Terminal
from tests.support.scripts import OUTAGE, Script, follow_up
from tests.support.servers import completion, provider_error
from tests.support.simulated import Stage
from tests.support.waiting import until


@pytest.fixture
def run(api, serve):
    """Of 100 cases, 80 pass. People would call 60 right."""
    agent = api.http_agent(serve(lambda request: "OK" if request.json["n"] < 80 else "No"))
    return api.evaluate(agent, numbered(100), concurrency=10, minPassScore=0.7)


def correction(api, run):
    return api.get(f"/evaluations/runs/{run['id']}/corrected")


def counted(api, run):
    found = correction(api, run)
    return found["labels"], found["passedOver"]


def draw(api, run, size, pick="sample"):
    """Returns the names of the waiting answers, in the order in which reviewers get them."""
    api.post(f"/evaluations/runs/{run['id']}/review", {"pick": pick, "size": size})
    return [item["name"] for item in api.all(f"/review/items?status=open&runId={run['id']}")]


def label(api, run, names):
    labels = [{"name": name, "label": "right" if int(name[5:]) < 60 else "wrong"} for name in names]
    api.post(f"/evaluations/runs/{run['id']}/labels", {"labels": labels})


def test_a_labelled_sample_shows_a_corrected_rate_everywhere_and_changes_no_gate(api, run, tmp_path):
    sp = Terminal(tmp_path, api)
    before = api.run(run)
    assert "Corrected" not in api.html(run["url"])
    assert "Added 100 answers" in sp("review", "sample", run["number"]).stdout
    names = [item["name"] for item in api.all("/review/items")]
    label(api, run, names[:29])
    assert correction(api, run)["correctedRate"] is None
    assert "needs 30 labels from a random sample of this run. It has 29." in api.html(run["url"])

    label(api, run, names)
    found = correction(api, run)
    assert (found["passRate"], found["correctedRate"], found["labelsToHalve"]) == (0.8, 0.6, None)
    assert found["interval"] == pytest.approx([0.5035, 0.6965], abs=0.001)
    assert "Corrected for the judge" in api.html(run["url"])
    line = "Corrected for the judge: 60% (95% interval 50.3%–69.6%)."
    assert f"Measured: 80%. {line}" in sp("review", "corrected", run["number"]).stdout
    assert line in sp("evals", "runs", "show", run["number"]).stdout
    assert api.run(run) == before


def test_a_conversation_that_its_simulated_user_left_unfinished_cannot_raise_the_rate(api, serve):
    stage = Stage(api, serve, lambda request: provider_error(400) if "Bad" in request.prompt else completion("[DONE]"))
    run = stage.evaluate([stage.case(f"case-{number}", "Hello" if number < 30 else "Bad") for number in range(40)])
    label(api, run, draw(api, run, 40))
    found = correction(api, run)
    assert (found["labels"], found["passedOver"], found["passRate"], found["correctedRate"]) == (30, 10, 0.75, 0.75)


def test_labels_on_failures_and_on_chosen_cases_count_only_if_a_sample_draws_them(api, run):
    label(api, run, draw(api, run, 100, "failures"))
    label(api, run, [f"case-{number}" for number in range(40)])
    assert (counted(api, run), correction(api, run)["correctedRate"]) == ((0, 0), None)
    waiting = draw(api, run, 50)
    assert counted(api, run) == (0, 0)
    label(api, run, waiting)
    assert counted(api, run) == (50, 0)


def test_answers_that_were_skipped_or_removed_count_as_wrong_and_those_not_reached_do_not(api, run):
    names = draw(api, run, 80)
    label(api, run, names[:10] + names[15:40])
    assert counted(api, run) == (35, 5)
    with_gaps = correction(api, run)
    assert "without a label and counted as wrong: 5." in with_gaps["summary"]
    api.post("/review/items/remove", {"all": True})
    assert correction(api, run) == with_gaps

    label(api, run, names[10:15])
    assert counted(api, run) == (40, 0)
    draw(api, run, 1)
    assert counted(api, run) == (40, 1)  # the answer at which the first draw was left


def test_drawing_one_at_a_time_does_not_hide_the_skipped_ones(api, run):
    skipped = set()
    for _ in range(10):
        skipped.update(draw(api, run, 1))
    assert len(skipped) - 1 <= counted(api, run)[1] <= len(skipped)


def test_errors_need_no_label_and_an_erased_answer_counts_as_wrong(api, serve):
    agent = api.http_agent(serve(Script({38: OUTAGE, 39: OUTAGE})))
    run = api.evaluate(agent, numbered(40), concurrency=10)
    draw(api, run, 40)
    label(api, run, [f"case-{number}" for number in range(40)])  # which calls the errors right too
    assert (counted(api, run), correction(api, run)["correctedRate"]) == ((38, 0), 0.95)

    last_but_one = [item["name"] for item in api.all("/review/items") if item["output"]][-2]
    api.post("/deletions", {"datasetId": run["datasetId"], "caseName": last_but_one})
    until(lambda: counted(api, run) == (37, 1))
    label(api, run, [last_but_one])
    assert (counted(api, run), correction(api, run)["correctedRate"]) == ((37, 1), pytest.approx(37 / 40))
    assert counted(api, follow_up(api, run, "retry")) == (0, 0)


def test_a_run_with_repeats_or_a_sample_of_an_unfinished_one_gives_no_corrected_rate(api, serve, release):
    repeated = api.evaluate(api.http_agent(serve("OK")), numbered(30), repeats=2, concurrency=10)
    label(api, repeated, draw(api, repeated, 30))
    assert correction(api, repeated)["correctedRate"] is None
    assert "A run with repeats has no corrected pass rate" in api.html(repeated["url"])

    slow = serve(lambda request: (request.json["n"] < 31 or release.wait()) and "OK")
    run = api.start(api.http_agent(slow), numbered(32), concurrency=10)
    until(lambda: api.run(run)["done"] == 31)
    label(api, run, draw(api, run, 100))
    release.set()
    api.finish(run)
    assert counted(api, run) == (0, 0)


def test_the_dialog_draws_a_sample_of_answers_that_are_all_labelled(api, run):
    label(api, run, [case["name"] for case in numbered(100)])
    reply = api.submit(f"{run['url']}/review", {"pick": "sample", "size": 40})
    assert "The sample is drawn." in reply.text
    assert counted(api, run) == (40, 0)
