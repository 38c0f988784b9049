"""Makes a case's inputs, earlier turns and tool responses from a run that Setpoint knows only from its spans.

Such a run is a job of an agent that was called by someone else, and only sent its trace here. The job has that trace's
id in `external_trace`, and its agent's id, if that is known, in `target_id`.
"""

from itertools import pairwise

from agents.definitions.models import Agent
from evals.datasets.cases import MOST_TURNS
from evals.datasets.models import Case
from orchestrator.jobs.models import Job
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.exchange import BARE_INPUT, Exchange, as_inputs
from orchestrator.traces.queries import trace_of
from orchestrator.traces.spans import questions_in, this_turn
from orchestrator.traces.tool_responses import responses_in_messages, tool_responses


class OutsideRun:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._trace = trace_of(job)
        # These are the messages that the first model call was sent, which include the earlier turns.
        self._conversation = Exchange(self._trace).conversation
        self._input_name = _input_name(job)

    @property
    def inputs(self) -> JSONObject:
        return self._with_input_name(self._job.inputs)

    @property
    def turns(self) -> list[JSONObject]:
        """The user's earlier messages that got a reply, each as a turn's inputs.

        Empty unless the user's last message is the run's input, or one of its values. Otherwise, it is not known
        which input the earlier messages belong in.
        """
        messages = self._conversation
        questions = questions_in(messages)
        if not questions:
            return []
        answered = [message for message, following in pairwise(messages) if following["role"] != "user"]
        earlier = []
        for question in questions[:-1]:
            if any(question is message for message in answered):
                earlier.append(question["content"])
        earlier = earlier[-MOST_TURNS:]
        last = questions[-1]["content"]
        # `as_inputs` reads a JSON object as the inputs, and puts any other question under the name BARE_INPUT.
        if as_inputs(last) == self._job.inputs:
            return [self._with_input_name(as_inputs(question)) for question in earlier]
        for name, value in self.inputs.items():
            if name and value == last:
                return [self.inputs | {name: question} for question in earlier]
        return []

    @property
    def tool_responses(self) -> list[JSONObject]:
        earlier = responses_in_messages(self._conversation) if self.turns else []
        return [*earlier, *self.own_tool_responses]

    @property
    def own_tool_responses(self) -> list[JSONObject]:
        """Those of this turn alone. If only its model calls were traced, the last of them was told the results."""
        if self._trace.tool_calls or not self._trace.model_calls:
            return tool_responses(self._trace)
        return responses_in_messages(this_turn(self._trace.model_calls[-1]))

    def _with_input_name(self, inputs: JSONObject) -> JSONObject:
        """Spans give a plain text question no name. It gets the name of the agent's one input, if that is known."""
        if self._input_name and inputs.keys() == {BARE_INPUT}:
            return {self._input_name: inputs[BARE_INPUT]}
        return inputs


def _input_name(job: Job) -> str | None:
    """The name of the agent's only input, going by its templates, its cases or its last call. None if unknown."""
    agent = Agent.objects.filter(workspace=job.workspace_id, id=job.target_id).first() if job.target_id else None
    if agent is None:
        return None
    names = agent.input_paths
    if not names:
        cases = Case.objects.filter(dataset__agent=agent)
        calls = Job.objects.filter(workspace=job.workspace_id, target_id=agent.id, external_trace=None)
        example = cases.first() or calls.filter(status=Job.Status.COMPLETED).order_by("-id").first()
        names = list(example.inputs) if example else []
    return names[0] if len(set(names)) == 1 else None
