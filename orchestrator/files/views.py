from uuid import UUID

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.http.response import HttpResponseBase
from django.utils.cache import get_conditional_response

from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Refusal
from orchestrator.files.actions import store_upload
from orchestrator.files.models import StoredFile
from orchestrator.files.previews import draw_page
from orchestrator.files.serving import file_response, without_scripts
from orchestrator.schemas import Schema
from orchestrator.web.pages.views import filters, page


class Part(Schema):
    page: int | None = None  # of a PDF, which is then sent as an image


@page(get="files.view")
def content(request: HttpRequest, actor: Member, file_id: UUID) -> HttpResponseBase:
    file = actor.fetch(StoredFile, id=file_id)
    number = Part.parse(filters(request, "page")).page
    etag = f'"{file.id}"'
    response: HttpResponseBase | None = get_conditional_response(request, etag)  # a 304, if the browser has it
    if response is None and number is None:
        response = file_response(file)
    if response is None:
        response = HttpResponse(draw_page(file, number or 0), "image/png")
    response["ETag"] = etag
    return without_scripts(response)


@page(post="files.upload")
def upload(request: HttpRequest, actor: Member) -> HttpResponse:
    """Serves static/uploads.js."""
    try:
        file = store_upload(actor.workspace_id, request.FILES.get("file"))
    except Refusal as refusal:
        return JsonResponse({"message": refusal.message}, status=refusal.status)
    return JsonResponse({"id": file.id})
