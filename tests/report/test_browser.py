"""The pages as a reader meets them: in Chromium, offline, with JavaScript off."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import wassprop
from tests.report import runs
from wassprop.report.reconstruction import reconstruction_page

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")

DESKTOP, PHONE = 1280, 360
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
SCROLLING = "[...document.querySelectorAll('.scroll')].filter(box => box.scrollWidth > box.clientWidth).length"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def show(browser, tmp_path):
    """Open a page, and afterwards check that it asked for nothing and was refused nothing."""
    with browser.new_context(offline=True, java_script_enabled=False) as context:
        tab, path, requests, complaints = context.new_page(), tmp_path / "page.html", [], []
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: complaints.append(message.text))

        def opened(html, width=DESKTOP):
            path.write_text(html, encoding="utf-8")
            tab.set_viewport_size({"width": width, "height": 800})
            tab.goto(path.as_uri())
            return tab

        yield opened
    assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}
    assert complaints == []


def test_the_first_screen_answers_in_plain_words_and_the_rest_follows_in_order(show):
    record = runs.record("currencies")
    tab = show(reconstruction_page(record))
    filled = sum(record["profiles"].values()) - record["profiles"]["observed"]
    read = f"Read {record['reconciliation']['read']:,} rows"
    for words in (read, f"{filled} of", "with no graph", "In money, for accounts", "What not to trust"):
        box = tab.get_by_text(words).first.bounding_box()
        assert box["y"] + box["height"] < 800, words
    assert tab.locator("h2").all_inner_texts() == [
        "Forecasts of money",
        "True against reconstructed",
        "The candidates",
        "Do the error bounds hold?",
        "Where the error is larger",
        "Do hidden accounts resemble observed ones?",
        "The largest deviations",
        "Reconciliation",
        "Settings",
    ]
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]


@pytest.mark.parametrize("name", runs.RUNS)
def test_nothing_overflows_at_desktop_or_phone_width(show, name, tmp_path):
    result = runs.result(name)
    first = result.table.to_pylist()[0]
    explanation, _ = result.explain(first["account"], first.get("currency")).save(tmp_path)
    for html in (reconstruction_page(result.record()), explanation.read_text(encoding="utf-8")):
        tab = show(html)
        assert (tab.evaluate(OVERFLOW), tab.evaluate(SCROLLING)) == (0, 0)
        # On a phone a wide table may scroll within its own box, but never the page.
        tab.set_viewport_size({"width": PHONE, "height": 800})
        assert tab.evaluate(OVERFLOW) == 0


def test_hostile_keys_and_names_stay_text_in_a_notebook(show, tmp_path):
    result = runs.result("hostile")
    result.save(tmp_path / "out")
    prediction = wassprop.load(tmp_path / "out" / "model.wassprop").predict(runs.hostile_payments()[:48])
    for shown in (result, result.explain(runs.HOSTILE + "0"), prediction):
        tab = show(shown._repr_html_())
        (frame,) = tab.main_frame.child_frames
        assert "<script>alert(1)</script><img src=x>" in frame.inner_text("main")
        assert frame.locator("script, img:not([src^='data:'])").count() == 0
        assert tab.locator("body > *").count() == 1
