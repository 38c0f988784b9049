from typing import Any

from django.contrib import admin
from django.db import models
from django.http import HttpRequest

from orchestrator import jsontext
from orchestrator.storage.fields import JSONTextField


class ReadOnlyAdmin(admin.ModelAdmin[Any]):
    """For rows that change only through their actions, which keep versions immutable and checks in force."""

    show_full_result_count = False
    ordering = ["-pk"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return [_shown(field) for field in self.opts.fields if not field.name.startswith(("sealed_", "secret_"))]

    get_readonly_fields = get_fields


class RemovableAdmin(ReadOnlyAdmin):
    """For what grants access or holds personal data, and that nothing else refers to."""

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True


def _shown(field: "models.Field[Any, Any]") -> Any:
    if not isinstance(field, JSONTextField):
        return field.name

    @admin.display(description=field.verbose_name)
    def as_json(row: models.Model) -> str:
        return jsontext.dumps(getattr(row, field.name), indent=2)

    as_json.__name__ = field.name
    return as_json
