import json
import zipfile

from tests.support.files import image, phone_photo, scanned_pdf

PHOTO, PDF = phone_photo(), scanned_pdf()


def write(folder, contents):
    for path, content in contents.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)


def test_a_file_is_uploaded_and_downloaded(sp):
    write(sp.folder, {"März.jpg": PHOTO})
    sp("files", "download", sp("files", "upload", "März.jpg").stdout.strip(), "-o", "copy")
    assert (sp.folder / "copy").read_bytes() == PHOTO


def test_import_sends_the_named_files_and_export_writes_a_zip(api, sp):
    dataset = api.dataset([])
    write(sp.folder, {"set/labels.csv": "scan,expected\nscans/März.pdf,1", "set/scans/Ma\u0308rz.pdf": PDF})
    mapping = '{"inputs": ["scan"], "files": ["scan"]}'
    assert sp.json("evals", "datasets", "import", dataset["id"], "set/labels.csv", "--mapping", mapping)["created"] == 1
    assert api.items(dataset)[0]["input"] == {"scan": api.file(PDF)}
    sp("evals", "datasets", "export", dataset["id"], "-o", "all.zip")
    copy = api.dataset([])
    sp("evals", "datasets", "import", copy["id"], "all.zip")
    assert api.items(copy) == api.items(dataset)


def test_a_zip_that_is_too_large_for_the_server_is_sent_file_by_file(api, sp):
    dataset = api.dataset([])
    with zipfile.ZipFile(sp.folder / "large.zip", "w") as archive:
        archive.writestr("set/cases.jsonl", json.dumps({"inputs": {"scan": "scans/a.png"}}))
        archive.writestr("set/scans/a.png", image())
        archive.writestr("set/video.mp4", bytes(65 * 2**20))
    sp("evals", "datasets", "import", dataset["id"], "large.zip")
    assert api.items(dataset)[0]["input"] == {"scan": api.file(image())}
