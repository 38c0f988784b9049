from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.actions import follow, press
from tests.support.files import encrypted_pdf, image, phone_photo, scanned_pdf
from tests.support.servers import completion
from tests.support.waiting import until


def choose(place, label, name, data):
    place.get_by_label(label).set_input_files({"name": name, "mimeType": "image/png", "buffer": data})


def size_of(picture):
    """Its width and height, once the browser has loaded it."""
    picture.scroll_into_view_if_needed()
    return until(lambda: picture.evaluate("image => image.naturalWidth && [image.naturalWidth, image.naturalHeight]"))


def test_files_are_uploaded_in_the_case_editor(api, page, visit):
    dataset = api.dataset([])
    dialog = page.get_by_role("dialog")
    visit(dataset["url"])
    follow(page, "Add case")
    dialog.get_by_label("Name", exact=True).fill("receipt")
    press(dialog, "Add file")
    press(dialog, "Save case")
    expect(dialog).to_contain_text("Choose a file, or remove this field.")

    choose(dialog, "Choose an image or a PDF", "logo.png", b"<svg><script>alert(1)</script></svg>")
    expect(page.locator("#toast")).to_contain_text("logo.png is not a PNG")
    assert ["400" in problem for problem in page.problems] == [True]
    page.problems.clear()

    choose(dialog, "Choose an image or a PDF", "Quittung März.jpg", phone_photo())
    assert size_of(dialog.get_by_role("img", name="Quittung März.jpg")) == [48, 64]  # upright, as its EXIF says
    page.reload()  # what is not saved yet comes back
    expect(dialog.get_by_role("img", name="Quittung März.jpg")).to_be_visible()
    press(dialog, "Save case")
    until(lambda: api.items(dataset))
    assert api.items(dataset)[0]["input"] == {"file": api.file(phone_photo())}

    follow(page, "receipt")
    dialog.locator("#dialog-inputs .segments").get_by_text("JSON").click()
    typed = dialog.get_by_label("Inputs as json")
    typed.fill('{"pages": []}')
    typed.evaluate("box => box.setSelectionRange(11, 11)")
    choose(dialog, "Insert a file at the cursor", "scan.pdf", scanned_pdf())
    until(lambda: "$file" in typed.input_value())
    press(dialog, "Save case")
    [scan] = until(lambda: api.items(dataset)[0]["input"].get("pages"))
    assert api.get(f"/files/{scan['$file']}")["name"] == "scan.pdf"


def test_an_agent_is_tried_with_a_file(api, serve, page, visit):
    model = serve(completion("A cat"))
    visit(f"{api.prompt_agent(model, prompt='{{ question }} {{ photo }}')['url']}/try")
    page.get_by_label("question").fill("What is this?")
    box = page.get_by_label("photo", exact=True)
    box.fill("Here: ")
    choose(page, "Insert a file", "photo.jpg", phone_photo())
    until(lambda: "$file" in box.input_value())
    press(page, "Run the draft")
    expect(page.get_by_text("Give a file a box of its own")).to_be_visible()
    box.fill(box.input_value().removeprefix("Here: "))
    press(page, "Run the draft")
    expect(page.locator("#live")).to_contain_text("A cat")
    assert [part["type"] for part in model.requests[0].prompt] == ["text", "image_url"]


def test_files_are_shown_with_the_answer(api, serve, page, visit):
    hostile = "<img src=x onerror=alert(1)>'.png"
    inputs = {
        "scan": api.file(scanned_pdf("1", "2", "3"), "scan.pdf"),
        "more": [api.file(image(), hostile), api.file(encrypted_pdf("secret"), "locked.pdf")],
    }
    answers = iter(["OK", "Wrong"])
    run = api.evaluate(api.http_agent(serve(lambda _: next(answers))), [{"input": inputs, "expectedOutput": "OK"}])
    second = api.finish(api.post(f"/evaluations/datasets/{run['datasetId']}/runs"))
    compared = api.get(f"/evaluations/compare?baseline={run['id']}&candidate={second['id']}")
    api.post(f"/evaluations/runs/{second['id']}/review")
    name = run["results"][0]["name"]
    for path in (f"{run['url']}?case=1", f"{compared['url']}&case={name}", api.all("/review/items")[0]["url"]):
        visit(path)
        assert size_of(page.get_by_role("img", name="scan.pdf").first) == [1400, 1050]
        assert size_of(page.get_by_role("img", name="onerror").first) == [64, 48]
        expect(page.get_by_role("link", name="Page 3 of scan.pdf").first).to_be_visible()
        expect(page.locator("figure", has_text="locked.pdf").first).to_contain_text("needs a password")
        assert Axe().run(page).response["violations"] == []
    expect(page.get_by_text("Wrong", exact=True).and_(page.locator("pre"))).to_be_in_viewport()


def test_the_demo_has_invoices_with_files_that_are_scored_by_field(installation, page):
    installation.serve("--demo")
    page.goto(installation.link)
    page.get_by_role("row", name="Invoice files").get_by_role("link", name="Completed").click()
    expect(page.locator("#live")).to_contain_text("lines.amount")
    follow(page, "decimal-commas")
    expect(page.locator(".panel")).to_contain_text("total is 1.3299, not 1329.90")
    page.wait_for_timeout(1500)
    assert size_of(page.get_by_role("img", name="INV-3004.pdf"))[1] == 1400
