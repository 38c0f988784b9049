import io
import json
import zipfile

import pytest
from openpyxl import Workbook

from orchestrator.files.models import StoredFile
from tests.support.files import image, phone_photo, scanned_pdf, zipped

PHOTO, PDF = phone_photo(), scanned_pdf()


def lines(*inputs):
    return "\n".join(json.dumps({"name": f"c{n}", "inputs": one}) for n, one in enumerate(inputs))


def naming(path):
    return lines({"scan": {"$file": path}})


def with_raw_names(contents):
    """A ZIP whose names are bytes without the flag for UTF-8, as Windows and macOS write them."""
    stand_ins = {name: chr(ord("A") + index) * len(name) for index, name in enumerate(contents)}
    data = zipped({stand_ins[name]: content for name, content in contents.items()})
    for name, stand_in in stand_ins.items():
        data = data.replace(stand_in.encode(), name)
    return data


def content_of(api, reference):
    return api.http.get(f"/files/{reference['$file']}/content").raise_for_status().content


def stored_count(api):
    return StoredFile.objects.filter(workspace=api.id).count()


def test_a_zip_brings_the_files_that_its_cases_name(api):
    dataset = api.dataset([])
    case = {"inputs": {"pages": [{"$file": "scans/a.pdf"}]}, "turns": [{"photo": {"$file": "./scans/../b.jpg"}}]}
    data = zipped(
        {"set/cases.jsonl": json.dumps(case), "set/scans/a.pdf": PDF, "set/b.jpg": PHOTO, "set/c.png": image()}
    )
    assert api.upload(dataset, "set.zip", data, preview="true")["ready"]
    assert stored_count(api) == 0
    api.upload(dataset, "set.zip", data)
    [item] = api.items(dataset)
    assert (content_of(api, item["input"]["pages"][0]), content_of(api, item["turns"][0]["photo"])) == (PDF, PHOTO)
    assert stored_count(api) == 2
    assert "imported before" in api.upload(dataset, "set.zip", data, expect=400)["message"]


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "sheet"),
    [
        ("labels.csv", "input,expected\nscans/a.jpg,cat"),
        ("labels.csv", "input;expected\r\n scans\\a.jpg;cat\r\n"),
        ("labels.csv", 'input,expected\n"{""$file"": ""scans/a.jpg""}",cat'),
        ("labels.xlsx", workbook(["input", "expected"], ["scans/a.jpg", "cat"])),
    ],
    ids=["csv", "windows", "reference", "xlsx"],
)
def test_a_column_of_paths_is_recognised(api, name, sheet):
    dataset = api.dataset([])
    api.upload(dataset, "a.zip", zipped({name: sheet, "scans/a.jpg": PHOTO}), {"inputs": ["input"]})
    assert content_of(api, api.items(dataset)[0]["input"]["input"]) == PHOTO


def test_a_mistyped_path_in_such_a_column_is_a_fault_and_the_mapping_can_say_no(api):
    dataset = api.dataset([])
    data = zipped({"labels.csv": "scan,expected\na.jpg,cat\nb.jpg,dog", "a.jpg": PHOTO})
    refusal = api.upload(dataset, "a.zip", data, {"inputs": ["scan"]}, expect=400)
    assert refusal["details"] == [{"row": 3, "message": "The ZIP has no file b.jpg."}]
    assert stored_count(api) == 0
    api.upload(dataset, "a.zip", data, {"inputs": ["scan"], "files": []})
    assert [item["input"] for item in api.items(dataset)] == [{"scan": "a.jpg"}, {"scan": "b.jpg"}]


@pytest.mark.parametrize(
    ("path", "written"),
    [
        ("März.pdf", "Ma\u0308rz.pdf".encode()),
        ("März.pdf", "März.pdf".encode("cp850")),
        ("счёт.pdf", "счёт.pdf".encode("cp866")),
        ("表示.pdf", "表示.pdf".encode("cp932")),
        ("scans/a.pdf", b"scans\\a.pdf"),
    ],
)
def test_names_are_read_as_macos_and_windows_write_them(api, path, written):
    dataset = api.dataset([])
    beside = {b"__MACOSX/set/._cases.jsonl": b"\0\5\26\7", b"set/.DS_Store": b"\0", b"set/~$cases.xlsx": b"\0"}
    data = with_raw_names({b"set/cases.jsonl": naming(path), b"set/" + written: PDF, **beside})
    api.upload(dataset, "a.zip", data)
    assert api.get(f"/files/{api.items(dataset)[0]['input']['scan']['$file']}")["name"] == path.rpartition("/")[2]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"cases.jsonl": naming("../a.pdf"), "../a.pdf": PDF}, "outside the ZIP"),
        ({"cases.jsonl": naming("..\\a.pdf")}, "outside the ZIP"),
        ({"cases.jsonl": naming("/a.pdf"), "/a.pdf": PDF}, "outside the ZIP"),
        ({"cases.jsonl": naming("C:\\a.pdf")}, "outside the ZIP"),
        ({"cases.jsonl": naming("a.png"), "a.png": "<svg/>"}, "a.png is not a PNG"),
        ({"cases.jsonl": naming("a.png"), "a.png": bytes(21 * 2**20)}, "up to 20 MiB"),
        ({"cases.jsonl": lines({"scan": {"$file": "a.pdf", "page": 1}}), "a.pdf": PDF}, "no other key"),
        ({"a.pdf": PDF}, "no file of cases"),
        ({}, "no file of cases"),
        ({"a.csv": "", "b.json": ""}, "a.csv, b.json. Keep one"),
    ],
)
def test_what_is_wrong_with_a_zip_is_said(api, contents, message):
    assert message in api.upload(api.dataset([]), "a.zip", zipped(contents), expect=400)["message"]
    assert stored_count(api) == 0


def test_a_damaged_zip_is_refused(api):
    dataset = api.dataset([])
    data = zipped({"cases.jsonl": naming("a.pdf"), "a.pdf": PDF})
    middle = data.index(b"a.pdf") + 100
    assert "cut short" in api.upload(dataset, "a.zip", data[:middle], expect=400)["message"]
    flipped = data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
    assert "damaged" in api.upload(dataset, "a.zip", flipped, expect=400)["message"]


def test_a_zip_past_a_limit_is_refused_before_it_is_unpacked(api):
    dataset = api.dataset([])
    many = zipped({f"{number}": "" for number in range(20_001)})
    assert "20,000 entries" in api.upload(dataset, "a.zip", many, expect=413)["message"]
    with zipfile.ZipFile(large := io.BytesIO(), "w") as archive:
        archive.writestr("cases.csv", "")
        archive.filelist[0].file_size = 2**30
    assert "512 MiB" in api.upload(dataset, "a.zip", large.getvalue(), expect=413)["message"]


def test_the_server_opens_no_path_itself_and_says_which_files_it_needs(api, tmp_path):
    dataset = api.dataset([])
    path = tmp_path / "a.pdf"
    path.write_bytes(PDF)
    assert api.upload(dataset, "a.jsonl", naming(str(path)), expect=400)["filesNeeded"] == [str(path)]
    assert api.upload(dataset, "a.jsonl", naming(str(path)), preview="true")["filesNeeded"] == [str(path)]
    api.upload(dataset, "a.jsonl", naming(str(path)), {"uploaded": {str(path): api.file(PHOTO)["$file"]}})
    assert content_of(api, api.items(dataset)[0]["input"]["scan"]) == PHOTO


def test_another_workspaces_file_is_not_imported(api, new_workspace):
    theirs = new_workspace().file(PDF)["$file"]
    for cases, mapping in ((naming(theirs), None), (naming("a.pdf"), {"uploaded": {"a.pdf": theirs}})):
        assert "has no file" in api.upload(api.dataset([]), "a.jsonl", cases, mapping, expect=400)["message"]


def test_an_exported_zip_imports_back_whole_into_another_workspace(api, new_workspace):
    photo, other, pdf = api.file(PHOTO, "請求書.jpg"), api.file(image(kind="JPEG"), "請求書.jpg"), api.file(PDF, "scan")
    items = [
        {"name": "a", "input": {"both": [photo, other], "text": "scan.pdf"}, "expectedOutput": {"total": 1}},
        {"name": "b", "input": {"photo": photo}, "turns": [{"scan": pdf}], "tags": ["x"], "metadata": {"k": 1}},
        {"name": "c", "input": {"n": 1}},
    ]
    dataset = api.dataset(items, evaluators=[{"type": "json_fields"}])
    exported = api.http.get(f"{dataset['path']}/export?format=zip").content
    theirs = new_workspace()
    copy = theirs.dataset([])
    theirs.upload(copy, "export.zip", exported)
    again = theirs.http.get(f"{copy['path']}/export?format=zip").content

    def members(data):
        archive = zipfile.ZipFile(io.BytesIO(data))
        return {name: archive.read(name) for name in archive.namelist()}

    assert members(again) == members(exported)
    assert len(members(again)) == 4
    assert theirs.get(copy["path"])["evaluators"] == [{"type": "json_fields"}]
    assert content_of(theirs, theirs.items(copy)[1]["turns"][0]["scan"]) == PDF


def test_the_import_page_takes_a_zip(api):
    dataset = api.dataset([])
    api.html(dataset["url"])
    data = zipped({"cases.jsonl": naming("a.pdf"), "a.pdf": PDF})
    api.submit(f"{dataset['url']}/import", {"action": "import"}, files={"file": ("a.zip", data)})
    assert content_of(api, api.items(dataset)[0]["input"]["scan"]) == PDF
