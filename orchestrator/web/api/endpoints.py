"""One decorator gives a route its permission, its validation, its reply and its place in the OpenAPI document."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, cast, get_type_hints
from uuid import UUID

from django.db.models import QuerySet
from django.http.response import HttpResponseBase
from drf_spectacular.utils import extend_schema, inline_serializer
from pydantic import Field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from orchestrator.access.tokens.models import Token
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid, NotFound, TooLarge
from orchestrator.schemas import Schema
from orchestrator.text import jsontext
from orchestrator.web.api.lists import Serializer, list_reply
from orchestrator.web.idempotency.api import HEADER_PARAMETER, respond_once_for_key


class Paging(Schema):
    """The query of a list. Subclasses add filters."""

    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=2**31)


class Multipart(Schema):
    """A body that comes as a form with files."""


class ErrorSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField()
    details = serializers.ListField(child=serializers.DictField())


class WorkspaceAPI(APIView):
    actor: Member
    metadata_class = None  # turns off Django REST framework's replies to OPTIONS

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """A route decides what it sends, whatever the Accept header prefers."""
        return super().perform_content_negotiation(request, force=True)


def endpoint(
    permission: str,
    returns: Serializer | None,
    *,
    status: int = 200,
    many: bool = False,
    files: Sequence[str] = (),
    also: int | None = None,
) -> Callable[[Callable[..., Any]], Callable[..., HttpResponseBase]]:
    """Makes a view's method an API route that needs `permission`, and serializes its result with `returns`.

    The method takes its path's arguments, and `body` or `query` annotated with the schema that validates them. `many`
    makes the reply a paged list. `files` are the media types of a download, and `also` is a second status that the
    route may answer with.
    """

    def decorate(method: Callable[..., Any]) -> Callable[..., HttpResponseBase]:
        hints = get_type_hints(method)
        body_schema = hints.get("body", Schema)  # Schema has no fields, so it refuses every key
        query_schema = hints.get("query", Paging if many else Schema)
        is_multipart = issubclass(body_schema, Multipart)

        def respond(view: WorkspaceAPI, request: Request, **arguments: Any) -> HttpResponseBase:
            view.actor = cast(Token, request.auth).member
            _require_own_workspace(view.actor, arguments.pop("tenant_id", None), arguments.pop("workspace_id", None))
            view.actor.require(permission)
            # A POST that repeats an earlier one's Idempotency-Key gets the earlier reply, and is not carried out.
            return respond_once_for_key(view, request, lambda: carry_out(view, request, **arguments))

        def carry_out(view: WorkspaceAPI, request: Request, **arguments: Any) -> HttpResponseBase:
            query = query_schema.parse({name: ",".join(values) for name, values in request.query_params.lists()})
            sent = _read_form(request) if is_multipart else _read_json(request)
            body = body_schema.parse(sent, context=view.actor.workspace)
            if "query" in hints:
                arguments["query"] = query
            if "body" in hints:
                arguments["body"] = body
            result = method(view, **arguments)
            if isinstance(result, HttpResponseBase):
                return result
            if returns is None:
                return Response(status=status)
            if many:
                return _page(request, result, query, returns)
            return Response(returns(result, context={"view": view}).data, status)

        request_body = None
        if "body" in hints:
            media_type = "multipart/form-data" if is_multipart else "application/json"
            request_body = {media_type: body_schema}
        reply = _list_of(cast(Any, returns)) if many else returns
        parameters = [HEADER_PARAMETER] if method.__name__ == "post" else []  # the Idempotency-Key header
        vars(respond)["query_schema"] = query_schema  # for `Operations`, which writes the document
        respond.__doc__ = f"{method.__doc__ or ''}\n\nNeeds `{permission}`.".strip()
        add_to_document = extend_schema(
            operation_id=method.__qualname__.replace("API.", "_"),
            request=request_body,
            parameters=parameters,
            responses=_documented_responses(reply, status, also, files),
        )
        return add_to_document(respond)

    return decorate


def _require_own_workspace(actor: Member, tenant_id: UUID | None, workspace_id: UUID | None) -> None:
    """Raises NotFound if the path names another tenant or workspace than the token's. Some paths name neither.

    A tenant is an organisation, which holds workspaces.
    """
    is_own_tenant = tenant_id is None or tenant_id == actor.workspace.tenant_id
    is_own_workspace = workspace_id is None or workspace_id == actor.workspace_id
    if not (is_own_tenant and is_own_workspace):
        raise NotFound("No such workspace. A token belongs to one workspace.")


def _documented_responses(reply: object, status: int, also: int | None, files: Sequence[str]) -> dict[Any, Any]:
    responses: dict[object, object] = {}
    for content_type in files:
        media_type = content_type.partition(";")[0]
        responses[status, media_type] = {"description": "A file."}
    if not files:
        responses[status] = reply
        if also:
            responses[also] = reply
    responses["4XX"] = ErrorSerializer
    return responses


def _read_form(request: Request) -> dict[str, object]:
    if not request.content_type.startswith("multipart/form-data"):
        raise Invalid.at("file", "Send the file as multipart/form-data.")
    return {**request.POST.dict(), **request.FILES.dict()}


def _read_json(request: Request) -> Any:
    try:
        return jsontext.loads(request.body.decode()) if request.body else {}
    except jsontext.TooManyValues as error:
        raise TooLarge(f"The body is too large. {error}. Send it in parts.") from None
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON: {error}.", code="invalid_json") from None


def _page(request: Request, rows: QuerySet[Any] | list[Any], paging: Paging, shape: Serializer) -> HttpResponseBase:
    total = rows.count() if isinstance(rows, QuerySet) else len(rows)
    wanted = range(paging.offset, paging.offset + paging.limit)
    return list_reply(rows, wanted, shape, {"total": total, "next": next_page(request, paging, total)})


def next_page(request: Request, paging: Paging, total: int) -> str | None:
    end = paging.offset + paging.limit
    return replace_query_param(request.build_absolute_uri(), "offset", end) if end < total else None


@cache
def _list_of(shape: Any) -> serializers.Serializer[Any]:
    fields: dict[str, serializers.Field[Any, Any, Any, Any]] = {
        "items": shape(many=True),
        "total": serializers.IntegerField(),
        "next": serializers.URLField(allow_null=True),
    }
    return inline_serializer(f"{shape.__name__}List", fields)
