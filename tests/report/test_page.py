import re

import numpy as np
import pytest
from jinja2 import UndefinedError

from wassprop.report import page
from wassprop.report.charts import Axis, Chart, Plane

DASH = "\N{EN DASH}"
EVERYTHING = """
{% extends "base.html" %}{% import "macros.html" as ui %}
{% block title %}{{ text }}{% endblock %}
{% block content %}
{{ ui.headlines([(text, text)]) }}{{ ui.cautions(text, [text]) }}{{ ui.facts([(text, text)]) }}
{{ ui.legend([("dots", text)]) }}{{ ui.chart(chart(text)) }}{{ ui.table([text], [[text]], text) }}
{% endblock %}
"""


def chart(text):
    axis = Axis(0, 1, [(0, text)])
    return Chart(text, Plane(axis, axis), [], text)


def fill(source, **context):
    return page.render(page._environment().from_string(source), chart=chart, **context)


def test_users_text_is_escaped_wherever_it_goes():
    html = fill(EVERYTHING, text='"><script>')
    assert "<script" not in html
    assert html.count("&#34;&gt;&lt;script&gt;") == 16


def test_dates_and_options_are_kept_whole_and_the_text_around_them_stays_text():
    html = fill('{% import "macros.html" as ui %}{{ ui.unbroken(text) }}', text="<b>\u202e 2024-01-31, --as-of")
    assert html == r'&lt;b&gt;\u202e <span class="unbroken">2024-01-31</span>, <span class="unbroken">--as-of</span>'


def test_the_page_refers_to_nothing_outside_itself():
    html = fill(EVERYTHING, text="x")
    assert set(re.findall(r'(?:src|href)="([^"]*)"', html)) == {"data:,"}
    assert not re.search(r"url\(|@import", html)


def test_a_name_missing_from_the_context_is_an_error():
    with pytest.raises(UndefinedError):
        fill(EVERYTHING)


def test_a_table_spells_numbers_and_aligns_their_columns_right():
    rows = [("007", 12345, 0.5, True), ("bank", np.int64(1000), np.float32(0.1), np.False_), ("x", None, np.nan, None)]
    html = fill('{% import "macros.html" as ui %}{{ ui.table("abcd", rows) }}', rows=iter(rows))
    assert re.findall(r'<td class="number">(.*?)</td>', html) == ["12,345", "0.500", "1,000", "0.100", DASH, DASH]
    assert re.findall(r"<td>(.*?)</td>", html) == ["007", "yes", "bank", "no", "x", DASH]


def test_money_keeps_the_digits_that_matter():
    amounts = [1234567.89, 12.5, 0.018486, 0, None, np.nan]
    assert [page.money(amount) for amount in amounts] == ["1,234,568", "12.50", "0.0185", "0.00", DASH, DASH]


def test_a_share_that_rounds_to_zero_has_no_sign():
    assert [page.percent(-0.0001), page.percent(0.1234, 1), page.percent(None)] == ["0%", "12.3%", DASH]
