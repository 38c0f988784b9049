import pytest
import yaml

from tests.support.api import numbered
from tests.support.cli import Terminal
from tests.support.playgrounds import A_CENT, obedient

CAREFUL = {"name": "careful", "instructions": "Be careful."}


@pytest.fixture
def sp(api, tmp_path):
    return Terminal(tmp_path, api)


def write(sp, connection, matrix, cases=4, instructions="Answer.", **more):
    agent = {"model": f"{connection['name']}:large", "instructions": instructions, "prompt": "Case {{ n }}"}
    suite = {"name": "checks", "agent": agent, "cases": numbered(cases), "matrix": matrix} | more
    (sp.folder / "suite.yaml").write_text(yaml.safe_dump(suite))


def test_a_good_variant_neither_passes_the_job_nor_becomes_a_run(api, serve, sp):
    model = serve(obedient)
    write(sp, api.connection(model, prices=A_CENT), [CAREFUL])
    rows = [line.split("\t") for line in sp("evals", "run", status=1).stdout.splitlines()]
    figures = {row[0]: row[2:6] for row in rows if len(row) == 7}
    assert figures["A (the suite's agent)"] == ["0.50", "2 of 4", "0", "$0.01"]
    assert figures["B (careful)"] == ["1.00", "4 of 4", "0", "$0.01"]
    assert len(model.requests) == 8
    assert (len(api.all("/evaluations/runs")), len(api.all("/agents/suite.checks/candidates"))) == (1, 1)

    assert "matrix" not in sp.json("evals", "run", "--no-matrix", status=1)
    again = sp.json("evals", "run", status=1)["matrix"]
    assert (again["cost"], again["savedCost"], len(model.requests)) == (0, 0.04, 16)


def test_it_names_the_cheapest_good_variant_and_a_bad_one_fails_no_job(api, serve, sp):
    model = serve(obedient)
    cheap = f"{api.connection(model, prices={'input': 8, 'output': 10})['name']}:small"
    cheapest = f"{api.connection(model, prices={'input': 1, 'output': 1})['name']}:tiny"
    matrix = [{"model": cheap}, {"model": cheapest, "instructions": None}]
    write(sp, api.connection(model, prices=A_CENT), matrix, cases=20, instructions="Be careful.")
    tried = sp.json("evals", "run", "--margin", "0.3")["matrix"]
    assert [variant["avgScore"] for variant in tried["variants"]] == [1, 1, 0.5]
    assert tried["choice"]["chosen"] == "B"
    assert api.get(f"/evaluations/playgrounds/{tried['id']}/choice")["summary"].startswith("It cannot be told")


def test_the_suites_cap_covers_the_run_and_the_matrix(api, serve, sp):
    model = serve(obedient)
    write(sp, api.connection(model, prices=A_CENT), [CAREFUL], maxCost=0.06)
    said = sp("evals", "run", status=1).stdout
    assert len(model.requests) == 6
    assert "no answer to 2 cases, counted as 0" in said
    assert "No variant can be chosen" in said


def test_a_mistake_in_the_matrix_is_refused_before_anything_is_paid_for(api, serve, sp):
    model = serve(obedient)
    connection = api.connection(model)
    write(sp, connection, [{"model": "nowhere:any"}])
    assert "matrix.0.model" in sp("evals", "run", status=2).stderr
    write(sp, connection, [CAREFUL], agent={"url": model.url})
    assert "Only a prompt agent has variants" in sp("evals", "run", status=2).stderr
    assert model.requests == []
