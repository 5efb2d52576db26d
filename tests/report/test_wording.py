import math
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from hypothesis import given
from hypothesis import strategies as st

from brainrec.report.methods import methods, references
from brainrec.report.style import shortened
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


def test_the_methods_say_what_ran_and_cite_only_that(single, group):
    alone, together = (methods(r.outlines, r) for r in (single, group))
    for said in (
        "109 recipes",
        "3 low edges (1 to 3 Hz)",
        "199 relabellings",
        "seed 0",
        "whitened",
    ):
        assert said in alone
    assert "each of 5 subjects" in together and "108 recipes" in together
    assert "whitened" not in together
    extra = set(references([together])) - set(references([alone]))
    assert sorted(reference.split(",")[0] for reference in extra) == ["Holm", "Ince", "Weir"]
