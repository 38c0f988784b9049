"""Writes a request's body in the form that its Content-Type names."""

from base64 import b64decode
from typing import Any
from urllib.parse import urlencode

from orchestrator.calls.failures import ErrorKind, Failure
from orchestrator.files.accepted import EXTENSIONS
from orchestrator.text import jsontext
from orchestrator.text.file_references import KEY
from orchestrator.text.jsontext import JSONObject

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
_KEYS_OF_A_FILE = {KEY, "name", "mediaType", "size", "data"}


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def encode_body(body: object, content_type: str) -> tuple[bytes, str]:
    """Returns the body's bytes, and the Content-Type to send them under. Anything but a form is sent as JSON."""
    media = media_type(content_type)
    if media not in (FORM, MULTIPART):
        return jsontext.dumps(body).encode(), content_type
    if not isinstance(body, dict):
        raise Failure(ErrorKind.BAD_REQUEST, "A form's body is an object, with a key for each field.")
    if media == FORM:
        fields = [(name, jsontext.as_text(value)) for name, value in _form_fields(body)]
        return urlencode(fields, errors="replace").encode(), content_type
    from urllib3 import encode_multipart_formdata  # slow to import, and rarely needed

    return encode_multipart_formdata([(name, _multipart_value(value)) for name, value in _form_fields(body)])


def _form_fields(body: JSONObject) -> list[tuple[str, Any]]:
    """Returns a form's fields. A list of plain values or files repeats its field, and null leaves the field out."""
    fields = []
    for name, value in body.items():
        is_plain_list = isinstance(value, list) and all(map(_fits_one_field, value))
        entries = value if is_plain_list else [value]
        fields += [(name, entry) for entry in entries if entry is not None]
    return fields


def _fits_one_field(value: object) -> bool:
    return _is_a_file(value) or not isinstance(value, dict | list)


def _is_a_file(value: object) -> bool:
    return isinstance(value, dict) and value.keys() == _KEYS_OF_A_FILE and str(value["mediaType"]) in EXTENSIONS


def _multipart_value(value: Any) -> str | tuple[str, bytes, str]:
    if not _is_a_file(value):
        return jsontext.encodable(jsontext.as_text(value))
    try:
        return str(value["name"]), b64decode(value["data"], validate=True), str(value["mediaType"])
    except (TypeError, ValueError):
        raise Failure(ErrorKind.BAD_REQUEST, "A field of the form looks like a file, and is not one.") from None
