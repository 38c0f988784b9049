from django.db import models
from django.urls import reverse

from orchestrator.storage.records import Record
from orchestrator.workspaces.models import Workspace


class Provider(models.TextChoices):
    OPENAI = "openai", "OpenAI"
    ANTHROPIC = "anthropic", "Anthropic"
    GOOGLE = "google", "Google Gemini"
    AZURE = "azure", "Azure OpenAI"
    COMPATIBLE = "openai-compatible", "OpenAI-compatible (Ollama, vLLM, OpenRouter…)"


DEFAULT_URLS: dict[str, str] = {
    Provider.OPENAI: "https://api.openai.com/v1",
    Provider.ANTHROPIC: "https://api.anthropic.com",
    Provider.GOOGLE: "https://generativelanguage.googleapis.com",
}


class Connection(Record):
    """A model server and its key. Agents name it, so its name never changes."""

    workspace = models.ForeignKey(Workspace, models.PROTECT)
    name = models.CharField(max_length=80)
    provider = models.CharField(max_length=30, choices=Provider)
    base_url = models.TextField(default="")
    sealed_key = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="connection_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("connection", args=[self.workspace_id, self.id])

    @property
    def address(self) -> str:
        return self.base_url or DEFAULT_URLS.get(self.provider, "")

    @property
    def has_api_key(self) -> bool:
        return bool(self.sealed_key)
