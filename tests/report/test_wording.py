import math
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from hypothesis import given
from hypothesis import strategies as st

from brainrec.report.style import shortened, wrapped
from brainrec.wording import typeset_log10


def test_a_bound_is_rounded_up_beyond_the_range_of_a_float():
    assert typeset_log10(math.log10(1.211) - 500, up=True).split() == ["1.22", "×", "10⁻⁵⁰⁰"]
    assert typeset_log10(math.log10(9.999) - 9).split() == ["1", "×", "10⁻⁸"]
    assert typeset_log10(0, up=True) == "1"


@given(st.text(st.characters(), max_size=300))
def test_any_label_becomes_one_short_line_that_svg_can_hold(label):
    text = shortened(label, 14)
    assert len(text) <= 14 and "\n" not in text
    assert (ElementTree.fromstring(f"<t>{escape(text)}</t>").text or "") == text


@given(st.text("ab ", max_size=80))
def test_a_wrapped_label_loses_no_letter_unless_its_second_line_is_full(label):
    lines = wrapped(label, 22).split("\n")
    assert len(lines) <= 2 and max(map(len, lines)) <= 22
    kept = "".join(lines).replace(" ", "")
    assert kept == label.replace(" ", "") or ("…" in kept and len(lines[1]) == 22)
