"""Whether this process has the key that the database's secrets are encrypted with."""

from django.db import models

from orchestrator.errors import Conflict
from orchestrator.storage.fields import seal, unseal

WRONG_KEY = (
    "This database's secrets are encrypted with another key. Set SETPOINT_ENCRYPTION_KEY as the servers have it. "
    "If it is lost, `sp admin accept-key` goes on without those secrets."
)


class KeyProof(models.Model):
    """One row, which only the installation's key opens."""

    sealed_text = models.TextField()
    changed_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return "The encryption key's proof"

    def opens_with(self, key: str = "") -> bool:
        try:
            return bool(unseal(self.sealed_text, key))
        except Conflict:
            return False


def require_key() -> None:
    """The first process to ask sets the key."""
    if not KeyProof.objects.get_or_create(id=1, defaults={"sealed_text": seal("Setpoint")})[0].opens_with():
        raise Conflict(WRONG_KEY)


def accept_key() -> None:
    KeyProof.objects.update_or_create(id=1, defaults={"sealed_text": seal("Setpoint")})
