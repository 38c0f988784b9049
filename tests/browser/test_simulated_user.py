from playwright.sync_api import expect

from tests.support.simulated import ANY_ANSWER, GOAL, Stage, saying


def test_a_goal_is_typed_into_a_case_and_its_conversation_is_read(api, serve, page, visit):
    stage = Stage(api, serve, saying("It is order 4471.", "[DONE]"))
    dataset = api.dataset([{"name": "parcel", "input": {"message": "Hello"}}], stage.agent, **ANY_ANSWER)
    visit(dataset["path"])
    page.get_by_role("link", name="parcel", exact=True).click()
    page.get_by_role("button", name="Add simulated user").click()
    user = page.get_by_role("group", name="Simulated user 1")
    user.get_by_label("Most turns").fill("4")
    expect(page.get_by_role("button", name="Add simulated user")).to_have_count(0)
    page.get_by_role("button", name="Save case").click()
    expect(user).to_contain_text("This is required.")
    user.get_by_label("Goal").fill(GOAL)
    user.get_by_text("More options").click()
    user.get_by_label("Model").fill(stage.user_name)
    page.get_by_role("button", name="Save case").click()
    expect(page.get_by_role("row", name="parcel")).to_contain_text("simulated user")
    assert api.items(dataset)[0]["simulate"] == {"goal": GOAL, "maxTurns": 4, "model": stage.user_name}

    api.post(f"{dataset['path']}/versions")
    run = api.finish(api.post(f"{dataset['path']}/runs"))
    visit(f"/evaluations/runs/{run['id']}?case=1")
    expect(page.get_by_role("region", name="Conversation")).to_contain_text("You said It is order 4471.")

    visit(dataset["path"])
    page.get_by_role("link", name="parcel", exact=True).click()
    page.get_by_role("button", name="Remove simulated user 1").click()
    expect(user).to_have_count(0)
    page.get_by_role("button", name="Save case").click()
    expect(page.get_by_role("row", name="parcel")).not_to_contain_text("simulated user")
    assert api.items(dataset)[0]["simulate"] is None
