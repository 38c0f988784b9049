from django.db import models
from django.urls import reverse

from agents.kinds.base import AgentKind
from agents.kinds.registry import kind_of
from orchestrator.access.workspaces.models import Workspace
from orchestrator.storage.fields import JSONTextField
from orchestrator.storage.records import Record
from orchestrator.text import jsontext


class Configured(Record):
    """An agent's draft or one of its versions. The config may be shown; header values are kept apart, encrypted."""

    config = JSONTextField(holds="object")
    sealed_headers = models.TextField(default="")  # encrypted

    class Meta:
        abstract = True

    @property
    def agent_kind(self) -> AgentKind:
        """The object that knows this kind of agent, such as a prompt agent or an HTTP agent."""
        return kind_of(self.config)

    @property
    def kind(self) -> str:
        return self.agent_kind.name

    @property
    def summary(self) -> str:
        return self.agent_kind.summary(self.config)

    @property
    def connection_name(self) -> str | None:
        """The name of the connection, an account with a model provider, that the config uses. None if it uses none."""
        return self.agent_kind.connection_name(self.config)

    def same_config_as(self, other: "Configured") -> bool:
        return self._fingerprint() == other._fingerprint()

    def _fingerprint(self) -> tuple[dict[str, str], str]:
        # Values are compared as text: the order of a schema's keys changes what a model writes.
        settings = {name: value for name, value in self.config.items() if name != "kind" and value not in (None, "")}
        return {name: jsontext.dumps(value) for name, value in settings.items()}, self.sealed_headers


class Agent(Configured):
    """An agent. Its own `config` is the draft, its versions are its `candidates`, and `live` is the published one."""

    workspace = models.ForeignKey(Workspace, models.PROTECT)
    key = models.CharField(max_length=80)  # names the agent in URLs and in the API, such as invoice-triage
    name = models.CharField(max_length=200)
    description = models.TextField(default="")
    revision = models.PositiveIntegerField(default=1)  # goes up by one with each edit
    live = models.ForeignKey("agents.Candidate", models.PROTECT, null=True, related_name="+")
    archived = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "key"], name="agent_key")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("agent", args=[self.workspace_id, self.key])

    @property
    def draft_is_live(self) -> bool:
        return self.live is not None and self.same_config_as(self.live)

    @property
    def input_paths(self) -> list[str]:
        """The inputs that the draft's templates name, such as `order.id`. {{ inputs }} names none."""
        placeholders = self.agent_kind.input_names(self.config)
        return [name.removeprefix("inputs.") for name in placeholders if name != "inputs"]

    def uses_connection(self, name: str) -> bool:
        """True if the draft or the live version names the connection."""
        if self.connection_name == name:
            return True
        return self.live is not None and self.live.connection_name == name


class ReplacedConfig(Configured):
    """What an agent's draft was before its config was changed."""

    workspace_path = "agent__workspace"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="replaced_configs", db_index=False)
    revision = models.PositiveIntegerField(help_text="The agent's, just before the change.")
    replaced_by = models.EmailField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "revision"], name="replaced_config_revision")]

    def __str__(self) -> str:
        return f"{self.agent}, the draft of revision {self.revision}"
