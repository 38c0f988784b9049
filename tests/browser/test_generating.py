from playwright.sync_api import expect

from tests.browser.test_every_page import Tour
from tests.support.files import typed_pdf
from tests.support.generations import dataset_with_a_writer, ever_new


def test_from_an_empty_dataset_to_accepted_cases(api, serve, page, visit):
    dataset = dataset_with_a_writer(api, serve(ever_new(passage=1)))
    visit(dataset["path"])
    page.get_by_role("link", name="Generate").click()
    handbook = {"name": "handbook.pdf", "mimeType": "application/pdf", "buffer": typed_pdf("Refunds take 14 days.")}
    page.get_by_label("Documents").set_input_files(handbook)
    page.get_by_label("Model", exact=True).fill("nowhere:any")
    page.get_by_role("button", name="Generate").click()
    expect(page.get_by_text("There is no connection for nowhere:any.")).to_be_visible()
    page.get_by_label("Model", exact=True).fill("")
    page.get_by_role("button", name="Generate").click()

    expect(page.locator("#summary")).to_contain_text("wrote 20 of 20 cases", timeout=30_000)
    expect(page.locator("#generated-1")).to_contain_text("From handbook.pdf")  # the refused form kept its file
    tour = Tour(page, api.url)
    tour.inspect("generated cases")
    assert not tour.faults
    page.get_by_label("Select all").check()
    page.get_by_label("Select case 2", exact=True).uncheck()
    page.get_by_role("button", name="Add the ticked cases").click()
    expect(page.get_by_text("Added 19 cases to the draft.")).to_be_visible()
    assert len(api.items(dataset)) == 19
