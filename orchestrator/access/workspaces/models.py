from functools import cached_property
from typing import Any, TypeVar

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from orchestrator.access.accounts.models import User
from orchestrator.access.workspaces.roles import PERMISSIONS, Role
from orchestrator.errors import Forbidden, NotFound
from orchestrator.storage.records import Record

Row = TypeVar("Row", bound=models.Model)
CONCURRENCY_CEILING = 1000  # the highest limit that a workspace can set on the cases that one run has in flight


class Tenant(Record):
    """An organization. Its workspaces can share connections, and have one default judge."""

    name = models.CharField(max_length=200, unique=True)

    def __str__(self) -> str:
        return self.name


class Workspace(Record):
    tenant = models.ForeignKey(Tenant, models.PROTECT)
    name = models.CharField(max_length=200)
    max_concurrency = models.PositiveIntegerField(
        default=10, validators=[MinValueValidator(1), MaxValueValidator(CONCURRENCY_CEILING)]
    )
    max_import_cases = models.PositiveIntegerField(default=50_000, validators=[MinValueValidator(1)])
    trace_retention_days = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1), MaxValueValidator(36_500)]
    )
    run_retention_days = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1), MaxValueValidator(36_500)]
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="workspace_name")]

    def __str__(self) -> str:
        return self.name


class Member(Record):
    """A person's place in a workspace. It is the `actor` of every view and action there."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "user"], name="member_once")]

    def __str__(self) -> str:
        return f"{self.user} in {self.workspace}"

    def can(self, permission: str) -> bool:
        return permission in PERMISSIONS[self.role]

    def require(self, permission: str) -> None:
        if not self.can(permission):
            raise Forbidden(f"This needs the permission {permission}, which the role {self.role} does not have.")

    @cached_property
    def may(self) -> dict[str, bool]:
        """The permissions under names that a template can use: `actor.may.agents_edit`."""
        return {permission.replace(".", "_"): True for permission in PERMISSIONS[self.role]}

    def rows(self, model: type[Row]) -> models.QuerySet[Row]:
        """Returns the model's rows in this workspace.

        A model without a `workspace` column names its `workspace_path`.
        """
        workspace_path = getattr(model, "workspace_path", "workspace")
        return model._default_manager.filter(**{workspace_path: self.workspace_id})

    def fetch(self, model: type[Row], **lookup: Any) -> Row:
        """Returns one row of this workspace.

        Raises the same NotFound for another workspace's row as for a missing one.
        """
        row = self.rows(model).filter(**lookup).first()
        if row is None:
            raise NotFound(f"No such {model._meta.verbose_name}.")
        return row
