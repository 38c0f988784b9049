"""Finds the cases that a version may have been tuned on. Its publish gate must hold without them too.

Tuned instructions can be copied and edited, so a version is not traced back to an optimisation. Instead, once an agent
has been optimised, or has had instructions that an optimisation wrote, each of its new texts counts as tuned.
"""

from functools import lru_cache

from agents.candidates.models import Candidate
from evals.datasets.fingerprints import digest_of_text, known_cases, plain_text
from evals.datasets.models import DatasetVersion
from evals.gates.models import Tuning
from orchestrator.text.jsontext import JSONObject


def digest_of_instructions(instructions: str) -> str:
    return digest_of_text(plain_text(instructions))


def names_of_seen_cases(candidate: Candidate, version: DatasetVersion) -> frozenset[str]:
    seen = frozenset(fingerprint for tuning in _tunings_behind(candidate) for fingerprint in tuning.seen)
    return _names_with(seen, version, version.digest) if seen else frozenset()


def _tunings_behind(candidate: Candidate) -> list[Tuning]:
    agent = candidate.agent
    tunings = list(Tuning.objects.filter(agent__workspace=agent.workspace_id).exclude(written=[]))
    if not tunings:
        return []
    history = list(agent.candidates.filter(version__lte=candidate.version).order_by("version"))
    first_with_its_texts = next(one for one in history if _texts(one.config) == _texts(candidate.config))
    had = {digest_of_instructions(one.config.get("instructions") or "") for one in history}
    return [
        tuning
        for tuning in tunings
        if tuning.created_at < first_with_its_texts.created_at
        and (tuning.agent_id == agent.id or not had.isdisjoint(tuning.written))
    ]


def _texts(config: JSONObject) -> JSONObject:
    """The parts of a config into which instructions could be pasted."""
    return {name: config.get(name) or None for name in ("instructions", "prompt", "tools", "outputSchema", "body")}


@lru_cache(maxsize=32)
def _names_with(fingerprints: frozenset[int], version: DatasetVersion, digest: str) -> frozenset[str]:
    """It is kept, since it reads every case. The version's digest is in the key, because erasing changes cases."""
    return frozenset(case.name for case in known_cases(version) if case.fingerprint in fingerprints)
