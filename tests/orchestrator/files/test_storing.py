import io
import os
import random
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import timedelta
from uuid import uuid4

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone
from PIL import Image

from orchestrator.errors import Refusal
from orchestrator.files import freeing
from orchestrator.files.formats import format_of
from orchestrator.files.models import StoredFile
from orchestrator.storage.records import first_id_at, new_id
from tests.support.api import fields
from tests.support.files import encrypted_pdf, image, phone_photo, scanned_pdf

SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'
HTML = b"<!doctype html><script>alert(1)</script>"


def upload(api, name, data):
    return api.http.post("/files", files={"file": (name, data, "image/png")})


def stored_names(api):
    return default_storage.listdir(api.id)[1]


def exists(api, file):
    return api.http.get(f"/files/{file['$file']}").status_code == 200


def age(api):
    StoredFile.objects.filter(workspace=api.id).update(uploaded_at=timezone.now() - timedelta(hours=25))


@pytest.mark.parametrize(
    ("make", "facts"),
    [
        (image, {"mediaType": "image/png", "name": "März 請求書.png"}),
        (phone_photo, {"mediaType": "image/jpeg", "name": "März 請求書.png.jpg"}),
        (lambda: image(kind="JPEG", progressive=True), {"mediaType": "image/jpeg"}),
        (lambda: image(kind="WEBP"), {"mediaType": "image/webp"}),
        (lambda: image(kind="GIF"), {"mediaType": "image/gif"}),
        (lambda: scanned_pdf("1", "2"), {"mediaType": "application/pdf", "pages": 2, "needsPassword": False}),
        (lambda: encrypted_pdf(""), {"pages": 1, "needsPassword": False}),
        (lambda: encrypted_pdf("secret"), {"pages": None, "needsPassword": True}),
    ],
)
def test_the_content_decides_the_type_and_comes_back_unchanged(api, make, facts):
    data = make()
    file = upload(api, "Ma\u0308rz 請求書.png", data).json()
    assert facts.items() <= file.items()
    assert api.get(f"/files/{file['id']}") == file
    for reply in (api.http.get(f"/files/{file['id']}/content"), api.browser.get(f"{api.pages}/files/{file['id']}")):
        assert reply.content == data
        assert reply.headers["Content-Type"] == file["mediaType"]
        assert reply.headers["Content-Security-Policy"].startswith("sandbox; default-src 'none'")
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        assert reply.headers["Content-Disposition"].startswith("attachment") == (file["mediaType"] == "application/pdf")


@pytest.mark.parametrize(
    ("mode", "kind"), [("CMYK", "JPEG"), ("L", "JPEG"), ("I;16", "PNG"), ("1", "PNG"), ("RGBA", "WEBP"), ("1", "PDF")]
)
def test_what_scanners_and_print_programs_write_is_taken(mode, kind):
    Image.new(mode, (40, 30)).save(data := io.BytesIO(), kind)
    assert format_of("a", data.getvalue()).media_type.endswith(kind.lower())


def test_what_is_no_whole_image_or_pdf_is_refused(api):
    cut_short = [data[: len(data) * 4 // 5] for data in (image(), image(kind="JPEG"), image(kind="WEBP"))]
    posing = [b"\x89PNG\r\n\x1a\n" + HTML, b"%PDF-1.7\n" + HTML, SVG, HTML]
    for data in [b"", image(kind="TIFF"), *cut_short, *posing]:
        reply = upload(api, "photo.png", data)
        assert (reply.status_code, reply.json()["code"]) == (400, "unsupported_file"), data[:20]
    assert not StoredFile.objects.filter(workspace=api.id).exists()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_damaged_file_is_taken_or_refused_and_nothing_else():
    chance = random.Random(1)
    for data in (image(), phone_photo(), image(kind="WEBP"), image(kind="GIF"), scanned_pdf()):
        for _ in range(40):
            damaged = bytearray(data)
            damaged[chance.randrange(min(len(data), 200))] = chance.randrange(256)
            try:
                assert format_of("a", bytes(damaged)).media_type == format_of("a", data).media_type
            except Refusal as refusal:
                assert refusal.code in ("unsupported_file", "file_too_large")  # noqa: PT017


def test_too_many_bytes_or_pixels_are_refused(api):
    huge = io.BytesIO()
    Image.new("1", (9000, 9000)).save(huge, "PNG")
    for data, limit in ((image() + bytes(20 * 2**20), "20 MiB"), (huge.getvalue(), "80 megapixels")):
        reply = upload(api, "large.png", data)
        assert reply.status_code == 413
        assert limit in reply.json()["message"]


def test_the_same_bytes_are_stored_once_in_each_workspace(api, new_workspace):
    with ThreadPoolExecutor(4) as threads:
        ids = {file["$file"] for file in threads.map(lambda name: api.file(image(), name), "abcd")}
    assert len(ids) == len(stored_names(api)) == 1
    assert new_workspace().file(image())["$file"] not in ids


def test_uploading_again_mends_a_lost_file(api):
    file = api.file(image())
    default_storage.delete(StoredFile.objects.get(id=file["$file"]).storage_key)
    assert api.get(f"/files/{file['$file']}/content", expect=409)["code"] == "file_missing"
    assert api.file(image()) == file
    assert api.http.get(f"/files/{file['$file']}/content").content == image()


def test_a_reference_must_be_to_a_file_of_the_workspace(api, new_workspace, serve):
    own = api.file(image())
    dataset = api.dataset([{"input": {"pages": [{"scan": own}]}}])
    [case] = api.all(f"{dataset['path']}/items")
    agent = api.http_agent(serve("OK"))
    for wrong in (new_workspace().file(image()), {"$file": str(uuid4())}, {"$file": "a.png"}, own | {"page": 1}):
        inputs = {"deep": [{"scan": wrong}]}
        items = [{"input": {}}, {"input": inputs}, {"input": {}, "turns": [inputs]}]
        refusal = api.post(f"{dataset['path']}/items", {"items": items}, expect=400)
        assert (refusal["code"], fields(refusal)) == ("unknown_file", ["items.1.input", "items.2.turns"])
        change = {"revision": 1, "input": inputs}
        assert fields(api.patch(f"{dataset['path']}/items/{case['id']}", change, expect=400)) == ["input"]
        assert fields(api.post(f"/agents/{agent['key']}/trials", {"inputs": inputs}, expect=400)) == ["inputs"]


def test_deleting_a_dataset_frees_the_files_that_nothing_else_uses(api, serve):
    only, in_a_version, in_a_turn, in_a_job, just_uploaded = (api.file(image(text)) for text in "abcde")
    doomed = api.dataset([{"input": {"all": [only, in_a_version, in_a_turn, in_a_job]}}])
    other = api.dataset([{"name": "old", "input": {"text": "long " * 5000, "scan": in_a_version}}])
    api.post(f"{other['path']}/versions")
    api.post(f"{other['path']}/items/delete", {"ids": [api.all(f"{other['path']}/items")[0]["id"]]})
    api.post(f"{other['path']}/items", {"items": [{"input": {}, "turns": [{"scan": in_a_turn}]}]})
    api.trial(api.http_agent(serve("OK")), {"scan": in_a_job})
    api.post("/deletions", {"datasetId": doomed["id"]})
    kept = [exists(api, file) for file in (only, in_a_version, in_a_turn, in_a_job, just_uploaded)]
    assert kept == [False, True, True, True, True]
    assert len(stored_names(api)) == 4


def test_erasing_a_case_frees_its_file_from_versions_and_jobs(api, serve):
    erased, kept = api.file(image("a")), api.file(image("b"))
    items = [{"name": name, "input": {"scan": file}} for name, file in (("erased", erased), ("kept", kept))]
    run = api.evaluate(api.http_agent(serve("OK")), items, {"evaluators": [{"type": "contains", "value": "OK"}]})
    api.file(image("a"))  # as each run of a suite does
    api.post("/deletions", {"datasetId": run["datasetId"], "caseName": "erased"})
    assert (exists(api, erased), exists(api, kept), len(stored_names(api))) == (False, True, 1)


def test_an_upload_that_nothing_uses_goes_after_a_day(api):
    old, used, uploaded_again = (api.file(image(text)) for text in "abc")
    api.dataset([{"input": {"scan": used}}])
    age(api)
    api.file(image("c"))
    list(freeing.free_unused_files(api.id))
    assert [exists(api, file) for file in (old, used, uploaded_again)] == [False, True, True]


def test_a_file_that_is_used_in_the_middle_of_a_sweep_stays(api, monkeypatch):
    file = api.file(image())
    age(api)
    look = freeing._ids_in_use
    looks = []

    def look_and_be_overtaken(workspace_id):
        looks.append(look(workspace_id))
        if len(looks) == 2:
            api.dataset([{"input": {"scan": file}}])
        return looks[-1]

    monkeypatch.setattr(freeing, "_ids_in_use", look_and_be_overtaken)
    list(freeing.free_unused_files(api.id))
    assert looks == [set(), set()]
    assert exists(api, file)


def test_old_bytes_without_a_row_are_deleted(api):
    api.file(image())
    [described] = stored_names(api)
    old, being_uploaded = first_id_at(timezone.now() - timedelta(days=2)), new_id()
    for name in (old, being_uploaded):
        default_storage.save(f"{api.id}/{name}", ContentFile(b"x"))
    freeing.delete_stray_bytes(api.id)
    assert set(stored_names(api)) == {described, str(being_uploaded)}


def test_a_page_of_a_pdf_is_served_as_an_image_to_members_only(api, new_workspace):
    path = f"{api.pages}/files/{api.file(scanned_pdf('1', '2'))['$file']}"
    first, second, third = (api.browser.get(path, params={"page": number}) for number in (1, 2, 3))
    assert [format_of("", reply.content).media_type for reply in (first, second)] == ["image/png", "image/png"]
    assert first.content != second.content
    assert first.headers["Content-Security-Policy"].startswith("sandbox")
    assert third.status_code == 404
    seen = {"If-None-Match": first.headers["ETag"]}
    assert api.browser.get(f"{path}?page=1", headers=seen).status_code == 304
    assert new_workspace().browser.get(f"{path}?page=1", headers=seen).status_code == 404


def test_a_storage_that_fails_refuses_the_upload_and_stores_nothing(api, shared):
    (shared.home / "files").mkdir(exist_ok=True)
    (shared.home / "files" / api.id).write_text("A file in the place of the workspace's folder")
    reply = upload(api, "a.png", image())
    assert (reply.status_code, reply.json()["code"]) == (503, "unavailable")
    assert api.all("/files") == []
    (shared.home / "files" / api.id).unlink()


def test_downloads_from_a_storage_that_hangs_hold_up_no_others(api, shared):
    path = f"/files/{api.file(image())['$file']}/content"
    [stored] = (shared.home / "files" / api.id).iterdir()
    stored.unlink()
    os.mkfifo(stored)
    with ThreadPoolExecutor(50) as pool, stored.open("r+b", buffering=0):  # reading waits until this is closed
        downloads = [pool.submit(api.http.get, path) for _ in range(50)]
        try:
            refused = next(as_completed(downloads, timeout=40)).result()
            assert "still waiting" in refused.json()["message"]
            assert len(api.all("/files")) == 1
        finally:
            stored.unlink()
