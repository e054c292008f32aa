"""The pages as a reader meets them: in Chromium, offline, with JavaScript off."""

import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.report import runs
from wassprop.report.prediction import prediction_page
from wassprop.report.reconstruction import reconstruction_page

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")

DESKTOP, PHONE = 1280, 360
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
SCROLLING = "[...document.querySelectorAll('.scroll')].filter(box => box.scrollWidth > box.clientWidth).length"
WRAPPED = """[...document.querySelectorAll('td:not(.bar), .headlines strong')].filter(cell => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    return /^[\\d,.-]+$/.test(cell.textContent) && range.getClientRects().length > 1;
}).map(cell => cell.textContent)"""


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


def on_first_screen(tab, words):
    box = tab.get_by_text(words).first.bounding_box()
    return box["y"] + box["height"] < 800


def points(chart, kind):
    return np.array(re.findall(r"[ML](-?\d+) (-?\d+)", chart.locator(kind).get_attribute("d")), dtype=float)


def distance(point, line):
    return np.linalg.norm(np.linspace(line[:-1], line[1:], 200) - point, axis=-1).min()


def test_the_first_screen_is_about_money_and_the_reviewers_part_comes_last(show):
    record = runs.record("currencies")
    tab = show(reconstruction_page(record))
    for words in ("payments from 2024-01-01", "have limits", "a second look", "own history", "alerts to expect"):
        assert on_first_screen(tab, words), words
    assert "W2" not in tab.inner_text("main").partition("FOR THE REVIEWER")[0]
    assert tab.locator("h2").all_inner_texts() == [
        "The limits",
        "How the limits held",
        "How many alerts to expect",
        "What the hidden amounts add up to",
        "What was read",
        "The error of the forecasts",
        "Profiles, true against reconstructed",
        "The candidates",
        "Do the error bounds hold?",
        "Where the error is larger",
        "Do hidden accounts resemble observed ones?",
        "The largest deviations",
        "Settings",
    ]
    assert tab.get_by_role("img").count() == 5


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_each_alert_is_drawn_above_its_limit_and_inside_its_picture(show, width):
    tab = show(prediction_page(runs.scored("currencies")), width)
    assert on_first_screen(tab, "expected")
    cases = tab.locator("article").all()
    assert len(cases) == 10
    for case in cases:
        picture = case.get_by_role("img")
        frame, alerts, limit = (
            each.evaluate("element => element.getBoundingClientRect().toJSON()")
            for each in (picture, picture.locator(".red:not(.dashed)"), picture.locator(".red.dashed"))
        )
        assert frame["width"] > 200
        assert frame["top"] <= alerts["top"] <= limit["top"] <= frame["bottom"]
        assert frame["left"] <= alerts["left"] <= alerts["right"] <= frame["right"]


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_an_explained_payment_and_its_percentiles_lie_on_the_drawn_forecast(show, width):
    prediction = runs.prediction("currencies")
    payments = prediction.payments.to_pandas().query("chance > 1e-5").sort_values("chance")
    for payment in (payments.iloc[0], payments.iloc[len(payments) // 4]):
        tab = show(prediction.explain(payment.account, row=payment.row).reasons.page(), width)
        comparables, forecast = tab.get_by_role("img").all()
        assert min(chart.bounding_box()["width"] for chart in (comparables, forecast)) > 200
        curve, dot, percentiles = (points(forecast, kind) for kind in (".line.gray", ".dots.red", ".line.ink"))
        assert dot[0, 1] == points(comparables, ".dots.red")[0, 1]
        assert len(percentiles) == 4
        for mark in (*dot, *percentiles):
            assert distance(mark, curve) < 5  # of 1,000


@pytest.mark.parametrize("name", runs.LATER)
def test_the_alerts_and_their_explanation_fit_both_widths_and_no_date_or_headline_wraps(show, name):
    prediction = runs.prediction(name)
    first = prediction.payments.to_pylist()[0]
    for html in (
        prediction_page(prediction.record()),
        prediction.explain(first["account"], row=first["row"]).reasons.page(),
    ):
        tab = show(html)
        assert (tab.evaluate(OVERFLOW), tab.evaluate(SCROLLING)) == (0, 0)
        tab.set_viewport_size({"width": PHONE, "height": 800})
        assert (tab.evaluate(OVERFLOW), tab.evaluate(WRAPPED)) == (0, [])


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
        assert (tab.evaluate(OVERFLOW), tab.evaluate(WRAPPED)) == (0, [])


def test_hostile_keys_and_names_stay_text_in_a_notebook(show):
    result = runs.result("hostile")
    prediction = runs.prediction("hostile")
    assert len(prediction.alerts)
    for shown in (result, result.explain(runs.HOSTILE + "0"), prediction):
        tab = show(shown._repr_html_())
        (frame,) = tab.main_frame.child_frames
        assert "<script>alert(1)</script><img src=x>" in frame.inner_text("main")
        assert frame.locator("script, img:not([src^='data:'])").count() == 0
        assert tab.locator("body > *").count() == 1
