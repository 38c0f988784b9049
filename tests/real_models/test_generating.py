import pytest

from tests.real_models.conftest import KEY
from tests.support.generations import accept, generate

pytestmark = pytest.mark.real_model


def test_a_small_model_writes_cases(api, llama):
    instructions = "You answer customers' questions about a bicycle shop's returns and repairs."
    connection = api.connection(llama, apiKey=KEY)
    agent = api.prompt_agent(llama, "smollm2", connection, instructions=instructions, prompt="{{ question }}")
    example = {"input": {"question": "Can I return a helmet?"}, "expectedOutput": "Yes, within 14 days."}
    dataset = api.dataset([example], agent)
    generation = generate(api, dataset, seconds=600, count=3)
    print(generation["summary"], *generation["cases"], sep="\n")
    assert accept(api, generation) == generation["written"] > 0
