import io
from xml.etree import ElementTree

import matplotlib as mpl
import pytest

from wassprop.report.study import style


def drawing(label="series"):
    with style.new_figure(size=(3, 2)) as (figure, axes):
        axes.plot([1, 2], [3, 4], label=style.plain(label))
        axes.legend()
    return figure


def texts(figure):
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.BytesIO(), format="svg")
    return [element.text.lstrip("\u200b") for element in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")]


@pytest.mark.filterwarnings("ignore:Glyph .* missing from", "ignore:Matplotlib currently does not support")
@pytest.mark.parametrize("label", [r"$\frac{$ and $x^$", r"\$1 $", "<script>&", "_hidden", "東京 بنك"])
def test_users_text_is_drawn_as_it_was_written(label):
    assert label in texts(drawing(label))


def test_a_label_is_one_short_line():
    assert style.plain("a\nb\x00c") == "a b c"
    assert style.plain("x" * 500, width=5) == "xxxx…"


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_files_depend_on_neither_the_date_nor_the_users_settings(monkeypatch, suffix, start):
    first = style.to_bytes(drawing("東京"), suffix)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with mpl.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        second = style.to_bytes(drawing("東京"), suffix)
    assert first.startswith(start)
    assert first == second


def test_the_users_settings_are_left_as_they_were():
    with mpl.rc_context({"font.size": 31}):
        before = mpl.rcParams.copy()
        style.to_bytes(drawing(), "png")
        assert mpl.rcParams.copy() == before


def test_tick_labels_are_short():
    spell = style.short_numbers()
    assert [spell(x) for x in (0, 0.01, 20, 3000, -1.5e6, 1e9)] == ["0", "0.01", "20", "3k", "-1.5M", "1B"]
