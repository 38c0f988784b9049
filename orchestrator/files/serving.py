"""Replies with a file's bytes, in such a way that nothing in them can run as a script."""

from io import BytesIO

from django.http import FileResponse
from django.http.response import HttpResponseBase

from orchestrator.files.models import StoredFile
from orchestrator.web.waiting import waiting

# `sandbox` gives a file that is opened by itself an origin of its own, and no scripts, forms or plug-ins.
POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


def file_response(file: StoredFile) -> HttpResponseBase:
    """An image is shown. A PDF is saved, since a browser's viewer would run the scripts in it."""
    with waiting():  # the storage may be another service
        data = file.read()
    response = FileResponse(
        BytesIO(data), content_type=file.media_type, as_attachment=file.is_pdf, filename=file.name_on_disk
    )
    return without_scripts(response)


def without_scripts(response: HttpResponseBase) -> HttpResponseBase:
    response["Content-Security-Policy"] = POLICY
    response["X-Content-Type-Options"] = "nosniff"
    response["Cross-Origin-Resource-Policy"] = "same-origin"
    response["Cache-Control"] = "private, no-cache"  # a browser must ask again whether it may still show the file
    return response
