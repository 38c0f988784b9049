"""Asking a judge model for an evaluator: write the question, call the model, read its reply.

The evaluator's own code writes the question and reads the reply. `run_step` runs either step, in a worker process if
the evaluator needs one. A verdict with the outcome "none" means that there is no verdict, and its `cause` says why:
`Cause.JUDGE` blames the judge model, and `Cause.CANNOT_JUDGE` the case, the settings or the evidence.
"""

from dataclasses import dataclass, replace
from decimal import Decimal
from uuid import UUID

from agents.invocation.invoke import build_invoker
from agents.kinds.prompt.config import PromptConfig
from agents.kinds.prompt.target import PromptTarget
from evals.evaluators.base import Cause, Evaluator, JudgeModel, NoVerdict, Sample, Verdict
from evals.evaluators.steps import ReadReply, WriteQuestion
from evals.evaluators.verdicts import JudgeRecord
from evals.judges.resolution import Default, resolve_judge
from evals.judges.workers import run_step
from orchestrator.access.workspaces.models import Workspace
from orchestrator.calls.cache.caching import Caching
from orchestrator.calls.cache.replies import store_replies
from orchestrator.calls.call import Call, Invoke
from orchestrator.calls.failure_groups import group_of_error
from orchestrator.calls.failures import ErrorKind
from orchestrator.calls.files import ids_in_texts
from orchestrator.errors import Refusal
from orchestrator.jobs.models import Traffic
from orchestrator.outbound.client import Network
from orchestrator.text.file_references import file_ids_in

MOST_CALLS = 2  # for one verdict
_WORTH_ASKING_AGAIN = (ErrorKind.CUT_OFF, ErrorKind.BAD_ANSWER)  # the invoker has already retried outages


@dataclass(frozen=True)
class ResolvedJudge:
    """A judge model whose connection has been found, so that it can be called."""

    settings: JudgeModel
    model: str  # the full name, also where the settings name the default judge
    invoke: Invoke
    workspace_id: UUID


class JudgeModels:
    """Finds each judge model of a run once. It reads the database, so it must not be used on the event loop."""

    def __init__(self, workspace: Workspace, default: Default | None, network: Network) -> None:
        self.workspace_id = workspace.id
        self._workspace = workspace
        self._default = default
        self._network = network
        self._resolved: dict[str, ResolvedJudge] = {}
        self._refusals: dict[str, str] = {}

    def resolve(self, settings: JudgeModel) -> ResolvedJudge:
        """The judge for these settings, ready to call. Raises NoVerdict if the model cannot be used."""
        key = repr(settings)
        if key not in self._resolved and key not in self._refusals:
            try:
                self._resolved[key] = self._connect(settings)
            except Refusal as refusal:
                self._refusals[key] = refusal.message
        if key in self._refusals:
            raise NoVerdict.grouped_by_reason(self._refusals[key], Cause.JUDGE)
        return self._resolved[key]

    def _connect(self, settings: JudgeModel) -> ResolvedJudge:
        model, endpoint = resolve_judge(settings.name, self._workspace, self._default)
        config = PromptConfig.parse(
            {
                "model": model,
                "instructions": settings.instructions,
                "prompt": "{{ question }}",
                "reasoningEffort": settings.reasoning_effort,
                "providerSettings": settings.provider_settings,
            }
        )
        # The judge is called like any prompt agent. A preferred schema is sent only if the provider takes it.
        target = PromptTarget(
            "The judge", config, endpoint, preferred_schema=settings.reply_schema, workspace_id=self.workspace_id
        )
        return ResolvedJudge(settings, model, build_invoker(target, self._network), self.workspace_id)


@dataclass(frozen=True)
class Question:
    """A question that is written and has not been asked yet, so its cost can be estimated."""

    evaluator: Evaluator
    judge: ResolvedJudge
    text: str
    file_ids: tuple[str, ...] = ()  # of the files that the model is sent where the text refers to them

    @classmethod
    def about(cls, sample: Sample, evaluator: Evaluator, judge: ResolvedJudge, text: str) -> "Question":
        """The judge is sent those of the case's files that the text refers to, as it does when it quotes the inputs."""
        own_ids = file_ids_in([sample.inputs, *(turn.get("input") for turn in sample.earlier_turns)])
        return cls(evaluator, judge, text, tuple(ids_in_texts([text], own_ids)))

    async def ask(self, caching: Caching | None = None) -> Verdict:
        calls: list[Call] = []
        for _ in range(MOST_CALLS):
            call = Call({"question": self.text}, Traffic.EVALUATION.value, further_files=[*self.file_ids])
            if caching:  # only a usable reply is stored, and asking again must reach the model
                call.caching = replace(caching, stores_on_success=False, reads=caching.reads and not calls)
            calls.append(call)
            await self.judge.invoke(call)
            verdict = await self._read(call)
            if not _is_worth_asking_again(call, verdict):
                break
        if verdict.outcome != "none":
            await store_replies(call)
        return replace(verdict, judge=self._record(calls))

    async def _read(self, call: Call) -> Verdict:
        if call.error_kind:
            problem = f"The judge {self.judge.model} gave no verdict."
            group = group_of_error(call.error_kind, call.error or "", call.spans)
            return Verdict("none", f"{problem} {call.error}", cause=Cause.JUDGE, group=f"{problem} {group}")
        verdict = await run_step(self.evaluator, ReadReply(call.output or "", self.text), self.judge.workspace_id)
        assert isinstance(verdict, Verdict)
        if verdict.outcome == "none" and verdict.cause in (None, Cause.CANNOT_JUDGE):
            return replace(verdict, cause=Cause.JUDGE)  # another reply may be clear, so a retry is offered
        return verdict

    def _record(self, calls: list[Call]) -> JudgeRecord:
        is_unpriced = any(call.is_unpriced for call in calls)
        record = JudgeRecord(
            model=self.judge.model,
            instructions=self.judge.settings.instructions,
            prompt=self.text,
            replies=[call.output for call in calls if call.output is not None],
            inputTokens=sum(call.input_tokens or 0 for call in calls),
            outputTokens=sum(call.output_tokens or 0 for call in calls),
            cost=None if is_unpriced else Decimal(sum(call.cost or 0 for call in calls)),
        )
        if calls[-1].cached_calls:
            record["cached"] = True
            record["savedCost"] = calls[-1].saved_cost
        # Notices are remarks for the run's page, such as that a setting was not sent to the model.
        notices = {notice for call in calls for notice in call.notices}
        if notices:
            record["notices"] = sorted(notices)
        return record


def _is_worth_asking_again(call: Call, verdict: Verdict) -> bool:
    """Whether the reply was unusable. If the evaluator's own code hung or crashed, another call would be wasted."""
    if call.error_kind:
        return call.error_kind in _WORTH_ASKING_AGAIN
    return verdict.outcome == "none" and verdict.cause == Cause.JUDGE


@dataclass(frozen=True)
class UnwrittenQuestion:
    """A question that an evaluator from an installed package has yet to write, in a worker process."""

    evaluator: Evaluator
    judge: ResolvedJudge
    sample: Sample

    async def write(self) -> Question | Verdict:
        text = await run_step(self.evaluator, WriteQuestion(self.sample), self.judge.workspace_id)
        return text if isinstance(text, Verdict) else Question.about(self.sample, self.evaluator, self.judge, text)


def begin_question(
    evaluator: Evaluator, sample: Sample, judge_models: JudgeModels
) -> Question | UnwrittenQuestion | Verdict:
    """Prepares the question of an evaluator that needs a model, or returns a verdict if there is nothing to ask.

    Raises NoVerdict if the model cannot be used.
    """
    evaluator = evaluator.filled_in(sample.inputs)  # puts the case's inputs in place of placeholders in its settings
    settings = evaluator.model_to_ask
    assert settings
    if evaluator.needs_own_process:
        return UnwrittenQuestion(evaluator, judge_models.resolve(settings), sample)
    text = WriteQuestion(sample).run(evaluator)
    if isinstance(text, Verdict):
        return text
    return Question.about(sample, evaluator, judge_models.resolve(settings), text)
