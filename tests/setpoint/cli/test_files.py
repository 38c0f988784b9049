import json
import sys
import zipfile
from pathlib import Path

import pytest

from orchestrator.files.models import StoredFile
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
    importing = ("evals", "datasets", "import", dataset["id"], "set/labels.csv", "--mapping", mapping)
    assert sp.json(*importing, "--preview")["ready"]
    assert sp.json(*importing)["created"] == 1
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


AGENT = """
import json, os, sys
scan = json.load(sys.stdin)["scan"]
print(json.dumps({"size": len(open(scan["path"], "rb").read()), "type": scan["mediaType"], "path": scan["path"]}))
os.remove(scan["path"])
"""


def suite_with(cases, **more):
    command = {"command": [sys.executable, "agent.py"]}
    return json.dumps(
        {"name": "scans", "agent": command, "scoringConfig": {"mode": "contains"}, "cases": cases, **more}
    )


def case_naming(path):
    return {"name": "a", "input": {"scan": {"$file": path}}, "expectedOutput": {"size": len(PDF)}}


def test_a_command_gets_a_copy_of_each_file_that_a_suite_names(api, sp):
    case = case_naming("scans/März.pdf") | {"turns": [{"scan": {"$file": "photo.jpg"}}]}
    files = {"evals/scans/März.pdf": PDF, "evals/photo.jpg": PHOTO, "evals/agent.py": AGENT}
    write(sp.folder, files | {"evals/suite.yaml": suite_with([case], repeats=2)})
    sp("evals", "run", "evals/suite.yaml")
    [result] = api.results(api.all("/evaluations/runs")[0])
    answer = json.loads(result["output"])
    assert (answer["type"], Path(answer["path"]).name) == ("application/pdf", "März.pdf")
    assert not Path(answer["path"]).parent.exists()
    assert api.get(f"/jobs/{result['jobId']}")["inputs"] == {"scan": api.file(PDF)}


def test_a_file_of_cases_names_files_from_its_own_place_and_only_changes_are_sent(api, sp):
    cases = json.dumps(
        {"inputs": {"scan": {"$file": "../scans/a.pdf"}}, "expected_output": {"type": "application/pdf"}}
    )
    write(sp.folder, {"suite.yaml": suite_with("data/cases.jsonl"), "data/cases.jsonl": cases, "agent.py": AGENT})
    seen = []
    for content in (PDF, PDF, scanned_pdf("changed")):
        write(sp.folder, {"scans/a.pdf": content})
        sp("evals", "run")
        uploads = list(StoredFile.objects.filter(workspace=api.id).values_list("uploaded_at"))
        seen.append((api.all("/evaluations/runs")[0]["datasetVersion"], uploads))
    assert seen[0] == seen[1]
    assert (seen[2][0], len(seen[2][1])) == (2, 2)


@pytest.mark.parametrize(
    ("path", "is_inline", "message"),
    [
        ("../outside.pdf", True, "is outside"),
        ("../outside.pdf", False, "is outside"),
        ("link.pdf", True, "is outside"),
        ("{folder}/outside.pdf", False, "must be a relative path"),
        (".hidden/a.pdf", True, "is hidden"),
        ("missing.pdf", True, "there is no"),
        ("agent.py", True, "is not a PNG"),
    ],
)
def test_a_suite_cannot_name_what_is_not_its_own_image_or_pdf(api, sp, path, is_inline, message):
    cases = [case_naming(path.format(folder=sp.folder))]
    suite = suite_with(cases if is_inline else "cases.json")
    files = {"outside.pdf": PDF, "evals/.hidden/a.pdf": PDF, "evals/agent.py": AGENT}
    write(sp.folder, files | {"evals/suite.yaml": suite, "evals/cases.json": json.dumps({"items": cases})})
    (sp.folder / "evals" / "link.pdf").symlink_to(sp.folder / "outside.pdf")
    assert message in sp("evals", "run", "evals/suite.yaml", status=2).stderr
    assert api.all("/files") == []
