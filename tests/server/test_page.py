import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from nmt_cli.server import limits
from tests.server.conftest import CAT, DOG, HUND, KATZE

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")

DROP_FILE = """(text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "a.txt"));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
# Replies wait until the test lets them go, and cannot be aborted.
HOLD_REPLIES = """() => {
    const real = fetch;
    window.held = [];
    window.fetch = async (path, options) => {
        const body = await (await real(path, { ...options, signal: null })).json();
        return new Promise((resolve) => held.push(() => resolve({ ok: true, json: () => body })));
    };
}"""
RELEASE_IN_REVERSE = """async () => {
    for (const release of held.reverse()) await new Promise((go) => setTimeout(go, 0, release()));
}"""


@pytest.fixture(scope="module")
def tab():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM).new_page()


@pytest.fixture
def page(tab, site):
    errors, fetched = [], []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("request", lambda request: fetched.append(request.url))
    tab.goto(site.url)
    expect(tab.get_by_label("Into")).to_have_value("de")
    yield tab
    assert not errors
    assert all(url.removeprefix("blob:").startswith(site.url) for url in fetched)


def test_a_text_is_translated_linked_changed_and_copied(page, translator):
    source, target = page.locator("#source"), page.locator("#target")
    source.fill(f"🦊 {DOG} {CAT}")
    expect(target).to_have_text(f"🦊 {HUND} {KATZE}")
    target.get_by_text("Katze").hover()
    expect(page.locator("#mirror .highlighted")).to_contain_text(["cat"])

    second = translator.translate([CAT], nbest=2)[0].hypotheses[1].text
    page.locator(".sentence").last.focus()
    for key in "Enter", "ArrowDown", "Enter":
        page.keyboard.press(key)
    page.get_by_role("button", name="Copy").click()
    source.press("ControlOrMeta+A")
    source.press("ControlOrMeta+V")
    expect(source).to_have_value(f"🦊 {HUND} {second}")

    source.fill(DOG)
    page.get_by_label("Term").first.fill("dog")
    page.get_by_label("Its translation").first.fill("<img src=x>")
    expect(target).to_contain_text("<img src=x>")
    expect(page.locator("#flags")).to_contain_text("A term was put in by force")
    expect(page.locator("main img")).to_have_count(0)

    page.get_by_label("Term").first.fill("")
    page.evaluate(DROP_FILE, CAT)
    with page.expect_download() as download:
        page.get_by_role("link", name="a.de.txt").click()
    assert download.value.path().read_text() == KATZE


def test_the_page_says_what_is_wrong_and_shows_only_the_newest_reply(page, monkeypatch):
    source, target, alert = (
        page.locator("#source"),
        page.locator("#target"),
        page.locator("#problem"),
    )
    with monkeypatch.context() as patch:
        patch.setattr(limits, "REQUESTS", 0)
        source.fill(CAT)
        expect(alert).to_contain_text("busy")
    page.route("**/translate", lambda route: route.abort())
    source.fill(DOG)
    expect(alert).to_contain_text("cannot be reached")
    page.unroute("**/translate")
    expect(target).to_have_text(HUND)  # It has tried again.
    expect(alert).to_be_hidden()

    page.evaluate(HOLD_REPLIES)
    for count, text in enumerate([f"{DOG} {DOG}", CAT], 1):
        source.fill(text)
        page.wait_for_function("count => held.length === count", arg=count)
    page.evaluate(RELEASE_IN_REVERSE)
    assert target.text_content() == KATZE
