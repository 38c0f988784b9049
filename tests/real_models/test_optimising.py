import pytest

from tests.real_models.conftest import MODEL
from tests.support.optimisations import PATH, ended

pytestmark = pytest.mark.real_model


def test_an_optimisation_completes(api, transformers):
    agent = api.prompt_agent(
        transformers,
        MODEL,
        instructions="Answer in one short sentence.",
        prompt="What is {{ a }} plus {{ b }}?",
        temperature=0,
        maxTokens=24,
    )
    sums = [{"input": {"a": n // 6 + 3, "b": n % 6 + 7}, "expectedOutput": str(n // 6 + n % 6 + 10)} for n in range(30)]
    dataset = api.dataset(sums, agent, scoringConfig={"mode": "contains"})
    api.post(f"{dataset['path']}/versions")
    found = ended(api, api.post(PATH, {"datasetId": dataset["id"], "rounds": 1}), seconds=900)
    proposals = api.all(f"{PATH}/{found['id']}/proposals")
    print(found["summary"], found["parts"], found["calls"], *proposals, sep="\n")
    assert (found["status"], found["cost"]) == ("completed", None)
    assert any(proposal["instructions"] for proposal in proposals[1:])
