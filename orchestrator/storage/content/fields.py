"""The model field for JSON that may be large."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from django.db import connections, models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.expressions import Col
from django.db.models.sql.compiler import SQLCompiler

from orchestrator.storage.content.cutting import LARGE, cut
from orchestrator.storage.content.models import store_pieces
from orchestrator.storage.content.segments import estimated_size_sql, list_segments, whole_text_sql
from orchestrator.storage.fields import JSONTextField
from orchestrator.text import jsontext

Row = Mapping[str, Any]


class ColumnText(str):
    """The text of a `ContentField`'s column, which is written as it is."""

    __slots__ = ()


class ContentField(JSONTextField):
    """A JSON field whose large parts are stored once.

    `insert_rows`, `update_rows`, and saving a model inside a transaction all cut large values into pieces. Any other
    write, such as `QuerySet.update`, stores the value whole in its row. Reads and filters see no difference.
    """

    def __init__(self, *arguments: Any, workspace_path: str = "", **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._workspace_path = workspace_path  # only migrations give it, since their models have only fields

    @property
    def workspace_path(self) -> str:
        """The lookup that leads from a row to its workspace."""
        return self._workspace_path or getattr(self.model, "workspace_path", "workspace")

    def deconstruct(self) -> Any:
        name, path, arguments, options = super().deconstruct()
        return name, path, arguments, options | {"workspace_path": self.workspace_path}

    def get_col(self, alias: str, output_field: Any = None) -> Col:
        return WholeText(alias, self, output_field)

    def get_prep_value(self, value: Any) -> str | None:
        if isinstance(value, ColumnText):
            return str(value)
        return super().get_prep_value(value)

    def pre_save(self, model_instance: models.Model, add: bool) -> Any:
        alias = model_instance._state.db or "default"
        row = {self.name: super().pre_save(model_instance, add)}
        owner = _owner_field(self).attname
        row[owner] = getattr(model_instance, owner)
        [row] = with_column_texts([self], [row], alias)
        return row[self.name]


class WholeText(Col):
    """A `ContentField`'s column in a query, with its pieces put together."""

    def as_sql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> Any:
        column, parameters = super().as_sql(compiler, connection)
        return whole_text_sql(column, connection.vendor), parameters


class AsStored(models.Func):
    """A `ContentField`'s column in a query, with its pieces only listed. It serves to copy rows within a workspace."""

    output_field = models.TextField()

    def as_sql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper, *_: Any, **__: Any) -> Any:
        [column] = self.get_source_expressions()
        return Col.as_sql(column, compiler, connection)

    def convert_value(self, value: str | None, *_: object) -> ColumnText | None:
        return None if value is None else ColumnText(value)


class EstimatedSize(models.Func):
    """About how many characters a `ContentField`'s value has. No piece is read for it."""

    output_field = models.IntegerField()

    def as_sql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper, *_: Any, **__: Any) -> Any:
        [column] = self.get_source_expressions()
        stored, parameters = Col.as_sql(column, compiler, connection)
        return estimated_size_sql(stored), parameters


def content_fields(model: type[models.Model]) -> list[ContentField]:
    return [field for field in model._meta.concrete_fields if isinstance(field, ContentField)]


def with_column_texts(fields: Sequence[ContentField], rows: Sequence[Row], alias: str) -> list[dict[str, object]]:
    """Stores the pieces of the rows' large values. Returns the rows with a `ColumnText` for each value of the fields.

    A row must have its `id`, or the first step of the way to its workspace, such as `dataset_id`.
    """
    # Outside a transaction, a sweep could free a piece before the row that lists it is written.
    may_cut = connections[alias].in_atomic_block
    workspaces = _Workspaces(alias)
    pieces: dict[str, str] = {}
    prepared = [dict(row) for row in rows]
    for row in prepared:
        for field in fields:
            value = row[field.name]
            if value is None or isinstance(value, ColumnText):
                continue
            text = jsontext.dumps(value)
            if may_cut and len(text) >= LARGE:
                text = list_segments(cut(value, text), workspaces.of(field, row), pieces)
            row[field.name] = ColumnText(text)
    store_pieces(pieces, alias)
    return prepared


def _owner_field(field: ContentField) -> Any:
    """The foreign key with which the way from a row to its workspace begins."""
    return field.model._meta.get_field(field.workspace_path.partition("__")[0])


class _Workspaces:
    """Finds the workspaces of rows of one table, and asks the database once for each."""

    def __init__(self, alias: str) -> None:
        self._alias = alias
        self._known: dict[tuple[type[models.Model], object], UUID] = {}

    def of(self, field: ContentField, row: Row) -> UUID:
        owner = _owner_field(field)
        if owner.attname not in row:
            return self._follow(field.model, row["id"], field.workspace_path)
        rest_of_the_way = field.workspace_path.partition("__")[2]
        if not rest_of_the_way:
            return UUID(str(row[owner.attname]))
        return self._follow(owner.related_model, row[owner.attname], rest_of_the_way)

    def _follow(self, model: type[models.Model], row_id: object, path: str) -> UUID:
        if (model, row_id) not in self._known:
            rows = model._base_manager.using(self._alias)
            self._known[model, row_id] = rows.values_list(path, flat=True).get(pk=row_id)
        return self._known[model, row_id]
