from uuid import UUID

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils.cache import get_conditional_response

from orchestrator.access.workspaces.models import Member
from orchestrator.files.models import StoredFile
from orchestrator.files.serving import file_response
from orchestrator.web.pages.views import page


@page(get="files.view")
def content(request: HttpRequest, actor: Member, file_id: UUID) -> HttpResponseBase:
    file = actor.fetch(StoredFile, id=file_id)
    etag = f'"{file.id}"'
    response = get_conditional_response(request, etag) or file_response(file)
    response["ETag"] = etag
    return response
