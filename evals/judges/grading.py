"""One answer's verdicts: the checks at once, then the judges, which take a call each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from agents.definitions.config import PromptConfig
from agents.invocation.invoke import build_invoker
from agents.invocation.targets import PromptTarget
from evals.evaluators.base import Evaluator, NoVerdict, Sample, Verdict, attempt_verdict
from evals.evaluators.judge import LlmJudge
from evals.judges.resolution import Default, resolve_judge
from evals.scoring.outcomes import Grade, grade
from orchestrator.calls.call import Call, Invoke
from orchestrator.calls.failures import ErrorKind
from orchestrator.errors import Refusal
from orchestrator.jobs.models import Traffic
from orchestrator.outbound.client import Network
from orchestrator.workspaces.models import Workspace

ASKS = 2
_WORTH_ASKING_AGAIN = (ErrorKind.CUT_OFF, ErrorKind.BAD_ANSWER)  # the invoker has already retried outages


class Bench:
    """The judge models of one run. It reads the database, so it is not for the event loop."""

    def __init__(self, workspace: Workspace, default: Default | None, network: Network) -> None:
        self._workspace = workspace
        self._default = default
        self._network = network
        self._seated: dict[tuple[str, str], tuple[str, Invoke] | str] = {}

    def question(self, judge: LlmJudge, sample: Sample) -> "Question":
        text, key = judge.question(sample), (judge.model_name, judge.instructions)
        if key not in self._seated:
            self._seated[key] = self._seat(*key)
        seat = self._seated[key]
        if isinstance(seat, str):
            raise NoVerdict(seat)
        return Question(judge, text, *seat)

    def _seat(self, name: str, instructions: str) -> tuple[str, Invoke] | str:
        try:
            model, endpoint = resolve_judge(name, self._workspace, self._default)
            config = PromptConfig.parse({"model": model, "instructions": instructions, "prompt": "{{ question }}"})
            return model, build_invoker(PromptTarget("The judge", config, endpoint), self._network)
        except Refusal as refusal:
            return refusal.message


@dataclass
class Question:
    judge: LlmJudge
    text: str
    model: str
    invoke: Invoke

    async def ask(self) -> Verdict:
        calls: list[Call] = []
        while True:
            calls.append(call := Call({"question": self.text}, Traffic.EVALUATION.value))
            await self.invoke(call)
            verdict = attempt_verdict(lambda: self._read(calls[-1]))
            is_final = verdict.outcome != "none" or call.error_kind not in (None, *_WORTH_ASKING_AGAIN)
            if is_final or len(calls) == ASKS:
                return replace(verdict, judge=self._record(calls))

    def _read(self, call: Call) -> Verdict:
        if call.error:
            raise NoVerdict(f"The judge {self.model} gave no verdict. {call.error}")
        return self.judge.read(call.output or "")

    def _record(self, calls: list[Call]) -> dict[str, Any]:
        return {
            "model": self.model,
            "instructions": self.judge.instructions,
            "prompt": self.text,
            "replies": [call.output for call in calls if call.output is not None],
            "inputTokens": sum(call.input_tokens or 0 for call in calls),
            "outputTokens": sum(call.output_tokens or 0 for call in calls),
            "cost": None if any(call.is_unpriced for call in calls) else sum(call.cost or 0 for call in calls),
        }


class Grading:
    def __init__(
        self,
        evaluators: Sequence[Evaluator],
        sample: Sample,
        bench: Bench,
        earlier: Sequence[dict[str, Any] | None] | None = None,
    ) -> None:
        """`earlier` are verdicts of these evaluators on this answer. Those that were reached stand."""
        self.costs: list[Decimal | None] = []  # of the judges asked here
        self._evaluators = evaluators
        reached = {at: one for at, one in enumerate(earlier or ()) if one and one["outcome"] != "none"}
        self._found = [
            _as_verdict(reached[at]) if at in reached else _begin(evaluator, sample, bench)
            for at, evaluator in enumerate(evaluators)
        ]

    @property
    def questions(self) -> list[Question]:
        """Those that judges have yet to be asked."""
        return [found for found in self._found if isinstance(found, Question)]

    def without_judges(self, reason: str) -> Grade:
        self._found = [Verdict("none", reason) if isinstance(found, Question) else found for found in self._found]
        return self.grade()

    async def ask_judges(self) -> None:
        for at, found in enumerate(self._found):
            if isinstance(found, Question):
                verdict = self._found[at] = await found.ask()
                self.costs.append((verdict.judge or {})["cost"])

    def grade(self) -> Grade:
        verdicts = [found for found in self._found if isinstance(found, Verdict)]
        return grade(list(zip(self._evaluators, verdicts, strict=True)))


def _begin(evaluator: Evaluator, sample: Sample, bench: Bench) -> Verdict | Question:
    if isinstance(evaluator, LlmJudge):
        return attempt_verdict(lambda: bench.question(evaluator, sample))
    return evaluator.verdict(sample)


def _as_verdict(stored: dict[str, Any]) -> Verdict:
    return Verdict(stored["outcome"], stored["reason"], stored["score"], stored.get("judge"))
