import math
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainrec.report.answer import answer_of, overall_answer
from brainrec.report.methods import methods, references
from brainrec.report.wording import from_log, shortened


def test_a_bound_is_rounded_up_beyond_the_range_of_a_float():
    assert from_log(math.log10(1.211) - 500, up=True).split() == ["1.22", "×", "10⁻⁵⁰⁰"]
    assert from_log(math.log10(9.999) - 9).split() == ["1", "×", "10⁻⁸"]
    assert from_log(0, up=True) == "1"


@given(st.text(st.characters(), max_size=300))
def test_any_label_becomes_one_short_line_that_svg_can_hold(label):
    text = shortened(label, 14)
    assert len(text) <= 14 and "\n" not in text
    assert (ElementTree.fromstring(f"<t>{escape(text)}</t>").text or "") == text


@pytest.mark.parametrize(
    ("test", "verdict"),
    [
        ({"p_value": 0.05, "p_holm": 0.05}, "were recognised better"),
        ({"p_value": 0.051, "p_holm": 0.051}, "were not recognised"),
        ({"p_value": 0.01, "p_holm": 0.07}, "not after allowing for all 7"),
        ({"p_value": 0.5, "p_holm": 1, "smallest_p": 0.5}, "too small"),
    ],
)
def test_the_verdict_follows_the_corrected_p(single, test, verdict):
    entry = single.analysis()
    entry |= {"permutation": entry["permutation"] | test, "controls": []}
    assert verdict in answer_of(entry, among=7).verdict


def test_the_methods_say_what_ran_and_cite_only_that(single, group):
    alone, together = (methods(r.content["analyses"], r.content) for r in (single, group))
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


def test_the_page_says_when_no_p_could_survive_the_correction(group):
    five = group.content["analyses"]  # With 199 permutations, 10 analyses can reach 0.05.
    said = ["could survive" in " ".join(overall_answer(five * n).warnings) for n in (2, 3)]
    assert said == [False, True]
