import pytest

from tests.real_models.conftest import MODEL

pytestmark = pytest.mark.real_model


def test_a_model_plays_the_user(api, transformers):
    connection = api.connection(transformers)
    agent = api.prompt_agent(transformers, MODEL, connection, prompt="{{ message }}", temperature=0)
    simulate = {"goal": "Find out the capital of France.", "maxTurns": 2, "model": f"{connection['name']}:{MODEL}"}
    case = {"input": {"message": "Hello!"}, "simulate": simulate, "evaluators": [{"type": "no_sensitive_data"}]}
    run = api.finish(api.start(agent, [case]), seconds=600)
    [result] = api.results(run)
    simulation = result["simulation"]
    print(result["outcome"], result["reason"], simulation, *result["conversation"], sep="\n")
    assert run["status"] == "completed"
    assert simulation["calls"] >= 1
    assert simulation["durationSeconds"] > 0
    if simulation["ending"] == "failed":  # so small a model often copies the conversation, which must give no verdict
        assert (result["outcome"], "gave no usable message" in result["reason"]) == ("ungraded", True)
    else:
        assert result["error"] is None
        assert len(result["conversation"]) == 2 or simulation["ending"] == "goal_met"
    assert all(turn["user"] and turn["agent"] for turn in result["conversation"])
