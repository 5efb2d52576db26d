"""The figures that Suppes, Dobyns and Weir printed, with the inputs that they follow from.

Printed figures are text, to keep the digits that their authors gave.
"""

from typing import NamedTuple


class SuppesRow(NamedTuple):
    experiment: str
    correct: int
    tests: int
    classes: int
    recipes: int
    mean: str
    sd: str
    z: str
    p: str
    note: str = ""


TABLE_1 = (
    SuppesRow("7 visual words", 32, 35, 7, 2925, "13.40", "0.92", "20.2", "<1e-10"),
    SuppesRow("7 auditory words", 34, 35, 7, 3600, "13.55", "0.91", "22.5", "<1e-10"),
    SuppesRow("12 sentences", 56, 60, 12, 60480, "16.10", "0.90", "44.3", "<1e-10"),
    SuppesRow("24 visual sentences", 24, 24, 24, 30800, "6.83", "0.63", "27.3", "<1e-10"),
    SuppesRow("48 visual sentences", 38, 48, 48, 30800, "7.04", "0.63", "49.1", "<1e-10"),
    SuppesRow("8 visual images", 8, 8, 8, 95550, "6.28", "0.46", "3.7", "<0.01"),
    SuppesRow("100 sentences", 88, 100, 100, 21000, "6.95", "0.67", "121.0", "<1e-10"),
    SuppesRow("100 sentences, fine grid", 93, 100, 100, 10**7, "9.60", "0.62", "134.5", "<1e-10"),
)
TABLE_2 = (
    SuppesRow("English, both directions", 11, 24, 8, 73500, "11.57", "0.692", "0.8", "~0.5", "a b"),
    SuppesRow(
        "English AWF/VI, censored", 15, 24, 8, 1470000, "13.01", "0.642", "3.1", "<0.016", "c"
    ),
    SuppesRow(
        "English VI/AWF, censored", 16, 24, 8, 1470000, "13.01", "0.642", "4.7", "<0.001", "c"
    ),
    SuppesRow("Chinese AW/VW", 9, 24, 8, 52500, "11.42", "0.690", "-", "-", "d"),
    SuppesRow(
        "Chinese AW/VW, censored", 16, 24, 8, 1050000, "12.86", "0.662", "4.7", "<0.001", "d"
    ),
    SuppesRow("Chinese VW/AW", 13, 24, 8, 52500, "11.42", "0.690", "2.3", "~0.05", "d"),
    SuppesRow("Chinese VW/AW, censored", 17, 24, 8, 1050000, "12.86", "0.662", "6.3", "~1e-4", "d"),
)
TABLE_NOTES = """\
Suppes formed z from the rounded mean and SD, so it differs by up to 0.9.
a: r is not printed; it is the censored rows' r over their 20 censoring levels.
b: the printed z has the wrong sign, and the printed p does not follow from equation 5.
c: the printed p is slightly too small.
d: r is not printed, and is chosen to come near the printed mean, so these rows are no check."""

# The mean and SD of subject S32's 50 relabelled searches, the test samples, and the best count.
BETA_SAMPLE = (6.04, 0.77, 100, 93)

# Hits, trials and chance.
DOBYNS_DATA = (52_263_471, 104_490_000, 0.5)
DOBYNS_SERIES = (56, 87, 0.5)
DOBYNS_RATE = 0.5002
# Trials: Bayesian type I, classical type II, Bayesian type II.
DOBYNS_TABLE = {
    100: ("0.028", "0.995", "0.982"),
    10**4: ("0.0031", "0.994", "0.998"),
    10**6: ("2.6e-4", "0.985", "0.999"),
    10**7: ("7.6e-5", "0.905", "0.906 (misprint)"),
    10**8: ("2.2e-5", "0.077", "0.595"),
    150_000_000: ("1.86e-5", "0.010", "0.267"),
    10**9: ("6.8e-6", "3.6e-24", "1.8e-16"),
}
