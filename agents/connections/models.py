from django.db import models
from django.urls import reverse

from orchestrator.access.workspaces.models import Workspace
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record
from orchestrator.text.redaction import without_keys_in_urls


class Provider(models.TextChoices):
    OPENAI = "openai", "OpenAI"
    ANTHROPIC = "anthropic", "Anthropic"
    GOOGLE = "google", "Google Gemini"
    AZURE = "azure", "Azure OpenAI"
    COMPATIBLE = "openai-compatible", "OpenAI-compatible (Ollama, vLLM, OpenRouter…)"


class ModelApi(models.TextChoices):
    CHAT = "chat-completions", "Chat Completions"
    RESPONSES = "responses", "Responses"


WITH_A_CHOICE_OF_API = (Provider.OPENAI, Provider.AZURE, Provider.COMPATIBLE)
STAND_IN = "stand-in"  # the demo's connection, which has no model behind it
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
    api = models.CharField(
        max_length=30,
        choices=ModelApi,
        null=True,
        help_text="Which of OpenAI's APIs it speaks. Null: Setpoint chooses.",
    )
    sealed_key = models.TextField(default="")  # encrypted
    prices = JSONTextField(
        holds="object", null=True, help_text="Dollars for a million input and output tokens, in place of list prices."
    )
    requests_per_minute = models.PositiveIntegerField(null=True, help_text="The most that all robots send together.")
    tokens_per_minute = models.PositiveIntegerField(null=True, help_text="The same for input and output tokens.")
    booked_until = models.DateTimeField(null=True, editable=False)  # see bookings.py
    # A tenant is the organization to which several workspaces belong.
    shared = models.BooleanField(default=False, help_text="The tenant's other workspaces may use it too.")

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
    def shown_address(self) -> str:
        """The address for pages and the API, without a key that its query may hold."""
        return without_keys_in_urls(self.address)

    @property
    def has_api_key(self) -> bool:
        return bool(self.sealed_key)


def usable_connections(workspace: Workspace) -> models.QuerySet[Connection]:
    shared = models.Q(shared=True, workspace__tenant=workspace.tenant_id)
    return Connection.objects.filter(models.Q(workspace=workspace) | shared)


def find_connection(workspace: Workspace, name: str) -> Connection | None:
    """Returns the connection of this name that the workspace may use. Its own wins over a shared one."""
    connections = list(usable_connections(workspace).filter(name=name))
    for connection in connections:
        if connection.workspace_id == workspace.id:
            return connection
    return connections[0] if connections else None
