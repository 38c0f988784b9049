"""Named permissions, and the roles that group them. Each role has all that the one before it has."""

from django.db import models


class Role(models.TextChoices):
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    EDITOR = "editor"
    OWNER = "owner"


_VIEWER = frozenset(
    {
        "workspace.view",
        "agents.view",
        "connections.view",
        "evaluations.view",
        "files.view",
        "jobs.view",
        "processes.view",
        "tokens.own",  # create and revoke one's own API tokens
    }
)
_REVIEWER = _VIEWER | {"evaluations.review"}
_EDITOR = _REVIEWER | {
    "agents.edit",
    "agents.run",
    "agents.publish",
    "connections.test",
    "evaluations.create",
    "feedback.send",  # pass on end users' ratings, and create tokens that can do only that
    "files.upload",
    "playground.use",  # try variants of an agent, which calls models
    "processes.edit",
    "processes.run",
    "traces.send",
}
_OWNER = _EDITOR | {
    "audit.view",
    "connections.manage",
    "data.delete",  # delete runs, datasets, traces, sessions and end users, and erase cases
    "gates.manage",
    "labels.manage",  # change the labels that other people gave to answers
    "members.manage",
    "settings.manage",
    "tokens.manage",  # see and revoke everyone's API tokens
    "webhooks.manage",
}

PERMISSIONS: dict[str, frozenset[str]] = {
    Role.VIEWER: _VIEWER,
    Role.REVIEWER: _REVIEWER,
    Role.EDITOR: _EDITOR,
    Role.OWNER: _OWNER,
}
