"""Turns a variant's settings into something to call, and tells whether an answer is still that variant's."""

from dataclasses import dataclass
from hashlib import sha256

from agents.candidates.models import Candidate
from agents.definitions.models import Agent, Configured
from agents.invocation.targets import AgentResolver, Endpoint, Target, with_handoff_targets
from agents.kinds.prompt.variants import is_prompt_agent, with_settings
from evals.datasets.bindings.profiles import invocation_of
from evals.judges.resolution import Default, current_default, resolve_judge
from evals.playground.models import Playground
from evals.runs.models import Run
from orchestrator.errors import Conflict, Invalid
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject


@dataclass(frozen=True)
class Setup:
    target: Target
    digest: str  # of all that decides its answers and their verdicts


class Setups:
    """What a playground's variants have in common at this moment. Making it, and `of`, raise Conflict."""

    def __init__(self, playground: Playground) -> None:
        require_prompt_agent(playground.agent, playground.base)
        self.playground = playground
        self.default_judge = current_default(playground.workspace)
        version = playground.dataset_version
        self.invocation = invocation_of(version.dataset, playground.agent) if version else None
        # The settings that the dataset's node puts in place of every variant's own.
        self.overrides: JSONObject = self.invocation["overrides"] if self.invocation else {}

    def of(self, settings: JSONObject) -> Setup:
        playground = self.playground
        unsaved = configured(playground, settings)
        resolver = AgentResolver(playground.workspace, if_not_live=_newest_version)
        target = resolver.resolve(playground.agent, unsaved, self.overrides)
        return Setup(target, _digest(playground, unsaved, self.overrides, resolver.pins, self.default_judge))

    def billed_models(self, target: Target) -> list[tuple[str, Endpoint]]:
        """The models that an answer and its verdicts may call. Raises Invalid for an agent of unknown cost."""
        models = []
        for reached in with_handoff_targets([target]):
            if reached.billed_models is None:
                raise Invalid.at("maxCost", f"Setpoint does not know what the agent {reached.name} costs.")
            models += reached.billed_models
        version = self.playground.dataset_version
        for name in version.judge_models if version else ():
            judge = self.judge(name)
            if judge:
                models.append(judge)
        return models

    def judge(self, name: str) -> tuple[str, Endpoint] | None:
        """The judge's full name and endpoint. None if it cannot be used, in which case it costs nothing."""
        try:
            return resolve_judge(name, self.playground.workspace, self.default_judge)
        except Conflict:
            return None


def require_prompt_agent(agent: Agent, version: Configured) -> None:
    if not is_prompt_agent(version):
        raise Conflict(f"{agent} is no prompt agent, so it has no instructions or model to vary.", code="not_a_prompt")


def configured(playground: Playground, settings: JSONObject) -> Configured:
    """A variant's whole config, on an agent that is never saved."""
    base = playground.base
    return Agent(config=with_settings(base.config, settings), sealed_headers=base.sealed_headers)


def digest_of_run(playground: Playground, run: Run) -> str:
    """The digest that a variant has if it is set up just as this run was."""
    assert run.candidate
    return _digest(playground, run.candidate, run.overrides, run.pins, run.default_judge)


def _digest(
    playground: Playground, version: Configured, overrides: JSONObject, pins: dict[str, int], judge: Default | None
) -> str:
    config = version.config | overrides
    settings = sorted((key, jsontext.dumps(value)) for key, value in config.items() if value not in (None, ""))
    cases = playground.dataset_version
    parts = [
        settings,
        version.sealed_headers,
        sorted(pins.items()),
        str(playground.dataset_version_id),
        judge if cases and cases.uses_default_judge else None,
    ]
    return sha256(jsontext.dumps(parts).encode()).hexdigest()


def _newest_version(agent: Agent) -> Candidate:
    """What a hand-off calls if its agent is not live. A run would make a version of the draft, which this must not."""
    newest = agent.candidates.order_by("version").last()
    if newest is None:
        message = f"A hand-off goes to {agent}, which has no version yet. Evaluate or publish it first."
        raise Conflict(message, code="agent_not_published")
    return newest
