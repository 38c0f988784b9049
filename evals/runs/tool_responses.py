"""Refuses runs in which a case's tool responses would not reach the agent.

A tool response is a fixed reply that stands in for a real tool. An agent that never gets it would run the real one.

`missed` is None for an agent that is sent the responses, or needs none. Otherwise it holds the words for the refusal:
what to call the agent, and advice on what to change.
"""

from collections.abc import Iterable

from django.db.models import QuerySet

from agents.invocation.targets import Target, with_handoff_targets
from agents.kinds.base import MissedToolResponses
from evals.datasets.models import VersionCase
from evals.runs.models import Run
from evals.runs.targets import targets_of
from orchestrator.errors import Conflict
from orchestrator.text.jsontext import JSONObject

Responses = Iterable[tuple[str, list[JSONObject]]]  # the name of each case, with its tool responses


def require_tool_responses_sent(run: Run, cases: QuerySet[VersionCase]) -> None:
    """Raises Conflict if the run calls an agent that is not sent tool responses, and a case has one for its tools.

    Responses for the tools and HTTP nodes that Setpoint runs itself are always used, so they are allowed.
    """
    if not run.makes_calls:  # a re-score and a run of submitted answers call no agent
        return
    nodes = run.process_version.graph.nodes if run.process_version else []
    require_targets_are_sent(targets_of(run), responses_of(cases), [node.id for node in nodes if node.type == "http"])


def require_targets_are_sent(called: list[Target], responses: Responses, http_nodes: Iterable[str] = ()) -> None:
    """The same check, for these agents and all that they can hand off to."""
    targets = list(with_handoff_targets(called))
    answered_by_setpoint = {name for target in targets for name in target.tool_names}.union(http_nodes)
    for target in targets:
        missed = target.missed_tool_responses()
        if missed:
            _refuse_other_responses(responses, answered_by_setpoint, missed)
            return


def responses_of(cases: QuerySet[VersionCase]) -> Responses:
    with_responses = cases.exclude(tool_responses=[]).order_by("position")
    yield from with_responses.values_list("name", "tool_responses").iterator()


def require_command_handles_them(run: Run, cases: QuerySet[VersionCase]) -> None:
    """Raises Conflict if cases have tool responses that a local command would not get.

    A suite can name a command as its agent, which `sp` runs on its own machine. `sp` asks for this check before it
    starts the command.
    """
    if run.candidate is None:
        return
    missed = run.candidate.agent_kind.missed_tool_responses_in_cli(run.candidate.config)
    if missed:
        _refuse_other_responses(responses_of(cases), set(), missed)


def _refuse_other_responses(of_cases: Responses, allowed_tools: set[str], missed: MissedToolResponses) -> None:
    for name, responses in of_cases:
        for response in responses:
            if response["tool"] not in allowed_tools:
                raise Conflict(
                    f"The case {name} has a response for the tool {response['tool']}, which {missed.agent} "
                    f"is never sent, so its real tool would run. {missed.advice}",
                    code="tool_responses_not_sent",
                )
