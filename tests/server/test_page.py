import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from nmt_cli.server import limits
from tests.server.conftest import CAT, DOG, HUND, KATZE, relabelled

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")

DROP_FILES = """(files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of files) {
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    }
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
# Replies wait until the test lets them go, and cannot be aborted.
HOLD_REPLIES = """() => {
    const real = fetch;
    window.held = [];
    window.fetch = async (path, options) => {
        const body = await (await real(path, { ...options, signal: null })).json();
        const reply = { ok: true, json: async () => body };
        return new Promise((resolve) => held.push(() => resolve(reply)));
    };
}"""
RELEASE_IN_REVERSE = """async () => {
    for (const release of held.reverse()) await new Promise((go) => setTimeout(go, 0, release()));
}"""
PHONE = {"viewport": {"width": 375, "height": 600}, "has_touch": True, "is_mobile": True}
SPANISH = "Buenos días, quisiera saber dónde está mi pedido y cuándo llegará."


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Open a server's page. It must raise no error, and fetch nothing from elsewhere."""
    errors, fetched, urls = [], [], []

    def open_page(site, **device):
        page = browser.new_page(**device)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: fetched.append(request.url))
        urls.append(site.url)
        page.goto(site.url)
        expect(page.get_by_label("Into")).to_have_value("de")
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert not errors
    assert all(url.removeprefix("blob:").startswith(tuple(urls)) for url in fetched)


def translate(page, text, expected):
    page.locator("#source").fill(text)
    expect(page.locator("#target[aria-busy=false]")).to_have_text(expected)


def edit(page, sentence, text):
    page.locator(".sentence", has_text=sentence).click()
    page.get_by_label("Your own translation").fill(text)


def drop(page, files):
    page.evaluate(DROP_FILES, [[name, list(content)] for name, content in files.items()])


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return download.value.path().read_bytes()


def test_a_chosen_hypothesis_is_linked_and_outlasts_edits_and_a_reload(visit, site, translator):
    page = visit(site)
    source, target = page.locator("#source"), page.locator("#target")
    translate(page, f"🦊 {DOG} {CAT}", f"🦊 {HUND} {KATZE}")
    target.get_by_text("Katze").hover()
    expect(page.locator("#mirror .highlighted")).to_contain_text(["cat"])

    second = translator.translate([CAT], nbest=2)[0].hypotheses[1].text
    page.locator(".sentence").last.focus()
    for key in "Enter", "ArrowDown", "Enter", "ArrowRight":
        page.keyboard.press(key)
    expect(target.locator(".highlighted")).to_have_text(second.split()[0])
    expect(page.locator("#mirror .highlighted").first).to_be_attached()

    translate(page, f"{CAT} {DOG}", f"{second} {HUND}")
    page.reload()
    expect(target).to_have_text(f"{second} {HUND}")
    page.get_by_role("button", name="Copy").click()
    source.press("ControlOrMeta+A")
    source.press("ControlOrMeta+V")
    expect(source).to_have_value(f"{second} {HUND}")


def test_a_term_stays_text_and_its_flag_stays_with_another_hypothesis(visit, site):
    page = visit(site)
    page.locator("#source").fill(DOG)
    page.get_by_label("Term").first.fill("dog")
    page.get_by_label("Its translation").first.fill("<img src=x>")
    expect(page.locator("#target")).to_contain_text("<img src=x>")
    page.locator(".sentence").click()
    second = page.locator("#hypotheses button").nth(1)
    text = second.text_content()
    second.click()
    expect(page.locator("#target")).to_have_text(text)
    expect(page.locator("#flags")).to_contain_text("A term was put in by force")
    expect(page.locator("main img")).to_have_count(0)
    page.reload()
    expect(page.get_by_label("Its translation").first).to_have_value("<img src=x>")


def test_the_language_is_detected_named_and_swapped(visit, serve, model, tmp_path):
    page = visit(serve(relabelled(model, tmp_path / "back", "de", "en")))
    chosen = page.locator("#from :checked")
    page.locator("#source").fill(SPANISH)
    expect(page.locator("#refusal")).to_contain_text("seems to be Spanish")
    translate(page, KATZE, KATZE)
    expect(page.locator("#note")).to_have_text("This text is already in German.")
    expect(page.locator("#refusal")).to_be_hidden()
    translate(page, CAT, KATZE)
    expect(chosen).to_have_text("English (detected)")
    page.get_by_label("Swap").click()
    expect(chosen).to_have_text("German")
    expect(page.get_by_label("Into")).to_have_value("en")
    expect(page.locator("#source")).to_have_value(KATZE)


def test_without_a_store_an_edit_stays_on_the_page(visit, site):
    page = visit(site)
    translate(page, f"{DOG} {CAT}", f"{HUND} {KATZE}")
    edit(page, HUND, "Verworfen.")
    page.keyboard.press("Escape")
    edit(page, HUND, "<b>Wau</b>.")
    page.keyboard.press("Enter")
    edit(page, KATZE, "Miau.")
    page.locator("h1").click()  # This closes the chooser.
    expect(page.locator("#target .from-edit")).to_have_text(["<b>Wau</b>.", "Miau."])
    translate(page, f"{CAT}\n{DOG}", "Miau. <b>Wau</b>.")


def test_with_a_key_an_edit_is_learned_even_after_an_outage(visit, keyed):
    page = visit(keyed)
    page.locator("#source").fill(f"{DOG} {CAT}")
    expect(page.locator("#problem")).to_contain_text("needs a key")
    page.get_by_label("API key").fill(" key49 ")
    page.route("**/suggest", lambda route: route.abort(), times=1)
    edit(page, KATZE, "Die Mieze braucht das Vöglein.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#target .from-memory")).to_have_text("Die Mieze braucht das Vöglein.")
    expect(page.locator("#legend").get_by_text("From the memory")).to_be_visible()
    expect(page.locator("#problem")).to_be_hidden()
    reply = keyed.translate(CAT, api_key="key49").json()
    assert reply["translatedText"] == "Die Mieze braucht das Vöglein."
    assert "key49" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_a_server_that_comes_to_need_a_key_gets_a_field_for_it(visit, site):
    page = visit(site)
    expect(page.get_by_label("API key")).to_be_hidden()
    refusal = {"error": "This server needs an API key, as api_key.", "code": "key_missing"}
    page.route("**/translate", lambda route: route.fulfill(status=400, json=refusal), times=1)
    page.locator("#source").fill(DOG)
    expect(page.locator("#problem")).to_contain_text("Enter yours")
    page.get_by_label("API key").fill("any")
    expect(page.locator("#target")).to_have_text(HUND)


def test_on_a_phone_a_tap_shows_the_counterpart_and_scrolling_keeps_it(visit, site):
    page = visit(site, **PHONE)
    translate(page, "\n".join([CAT] + [DOG] * 20), " ".join([KATZE] + [HUND] * 20))
    page.locator("#target").get_by_text("Katze").tap()
    expect(page.locator("#bubble")).to_contain_text("cat")
    expect(page.locator("#bubble")).to_be_in_viewport(ratio=1)
    lit = page.locator("#mirror .highlighted", has_text="cat")
    expect(lit).not_to_be_in_viewport()

    touch = page.context.new_cdp_session(page)
    for kind, y in ("touchStart", 50), ("touchMove", 150), ("touchMove", 590), ("touchEnd", None):
        points = [{"x": 60, "y": y}] if y else []
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(lit).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]


def test_each_dropped_file_gets_a_result_or_a_remedy(visit, site):
    page = visit(site)
    page.get_by_label("From", exact=True).select_option("en")
    page.get_by_label("Term").first.fill("dog")
    page.get_by_label("Its translation").first.fill("Köter")
    subtitle = f"1\n00:00:01,000 --> 00:00:02,000\n{CAT}\n\n2\n00:00:03,000 --> 00:00:04,000\n€\n"
    files = {
        "<img src=x>.exe": b"MZ",
        "a.txt": f"{CAT}\n\n{DOG}".encode(),
        "b.srt": subtitle.encode("cp1252"),
        "c.csv": f"id,note,text\n1,x,{CAT}\n".encode(),
    }
    drop(page, files)
    rows = page.locator("#documents > li")
    expect(rows.first).to_contain_text("Cannot translate <img src=x>.exe")
    assert downloaded(page, "a.de.txt").decode().startswith(KATZE)
    page.get_by_text("2 passages, 1 to check.").click()
    expect(rows.nth(1).locator("li")).to_contain_text("A term was put in by force")
    expect(rows.nth(1).locator("li .original")).to_have_text(DOG)
    page.get_by_label("Encoding of b.srt").select_option(label="Western European, Windows-1252: €")
    assert downloaded(page, "b.de.srt").decode("cp1252") == subtitle.replace(CAT, KATZE)
    page.get_by_label("Columns of c.csv").fill("text")
    page.keyboard.press("Enter")
    assert downloaded(page, "c.de.csv").decode().endswith(f"1,x,{KATZE}\n")
    expect(page.locator("main img")).to_have_count(0)


def test_nothing_stale_is_copied_and_errors_go_once_the_server_is_back(visit, site, monkeypatch):
    page = visit(site)
    source, target = page.locator("#source"), page.locator("#target")
    problem, copy = page.locator("#problem"), page.get_by_role("button", name="Copy")
    translate(page, CAT, KATZE)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "REQUESTS", 0)
        source.fill(f"{CAT} {CAT}")
        assert copy.is_disabled()
        expect(problem).to_contain_text("busy")
    page.context.set_offline(True)
    source.fill(DOG)
    drop(page, {"a.txt": CAT.encode()})
    expect(problem).to_contain_text("cannot be reached")
    expect(page.locator("#documents")).to_contain_text("Waiting for the server")
    expect(copy).to_be_disabled()
    page.context.set_offline(False)
    expect(target).to_have_text(HUND)
    assert downloaded(page, "a.de.txt").decode() == KATZE
    expect(problem).to_be_hidden()
    expect(copy).to_be_enabled()


def test_only_the_newest_reply_is_shown(visit, site):
    page = visit(site)
    page.evaluate(HOLD_REPLIES)
    for count, text in enumerate([f"{DOG} {DOG}", CAT], 1):
        page.locator("#source").fill(text)
        page.wait_for_function("count => held.length === count", arg=count)
    page.evaluate(RELEASE_IN_REVERSE)
    assert page.locator("#target").text_content() == KATZE
