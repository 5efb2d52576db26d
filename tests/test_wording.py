import math
from fractions import Fraction

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from brainrec.wording import from_log10, interval, p_text, percent


def share(text):
    return Fraction(text.removesuffix("%")) / 100


@given(st.floats(1e-30, 1))
@example(0.05004)
@example(0.01004)
@example(0.05)
@example(math.nextafter(0.05, 1))
def test_a_p_never_reads_smaller_nor_crosses_005(p):
    shown = float(p_text(p))
    assert (shown <= 0.05) == (p <= 0.05)
    assert p * (1 - 1e-11) <= shown <= p * 1.0101


def test_a_floats_noise_is_not_rounded_up():
    assert [p_text(p) for p in (3 * 0.1, 1e-4, 1 / 200, 1)] == ["0.3", "0.0001", "0.005", "1"]


@given(st.floats(-2000, 0))
def test_a_bound_is_never_rounded_down(log10_p):
    digits, _, exponent = from_log10(log10_p, up=True).partition("e")
    assert -1e-10 < math.log10(float(digits)) + int(exponent or 0) - log10_p < 0.005


@pytest.mark.parametrize(
    ("rate", "text"),
    [(0, "0%"), (1, "100%"), (0.88, "88%"), (1 / 12, "8.3%"), (2e-4, "0.02%"), (0.9996, "99.96%")],
)
def test_percentages(rate, text):
    assert percent(rate) == text


@given(st.integers(0, 20_000), st.integers(2, 300))
@example(1666, 12)
@example(10_001, 2)
@example(19_999, 2)
def test_a_rate_reads_on_its_side_of_chance_none_and_all(correct, classes):
    rate, chance = correct / 20_000, 1 / classes
    shown, shown_chance = share(percent(rate, chance)), share(percent(chance, rate))
    assert (shown > shown_chance, shown < shown_chance) == (rate > chance, rate < chance)
    assert (shown == 0, shown == 1) == (rate == 0, rate == 1)


@given(st.floats(0, 1), st.floats(0, 1))
def test_an_interval_is_rounded_outwards(low, high):
    shown_low, shown_high = map(share, interval(low, high).split(" to "))
    assert low - 0.001 <= shown_low <= low + 1e-11 and high - 1e-11 <= shown_high <= high + 0.001
