import json

import pytest
from typer.testing import CliRunner

from brainrec.cli import app
from brainrec.wording import from_log10

SUPPES = "--correct 88 --tests 100 --classes 100 --recipes 21000"
SERIES = "--correct 56 --tests 87 --chance 0.5 --recipes 1"


def significance(arguments):
    return CliRunner().invoke(app, ["significance", *arguments.split()])


def test_json_is_exactly_the_extreme_object():
    expected = {"mean": 6.95299115, "sd": 0.665209097, "z": 121.836892, "log10_p": -156.708203}
    assert json.loads(significance(f"{SUPPES} --json").stdout) == pytest.approx(expected)
    assert json.loads(significance(f"{SERIES} --json").stdout).keys() == expected.keys()


def test_a_search_gets_its_p_and_no_bayes_factors():
    text = significance(SUPPES).stdout
    assert "1.96e-157" in text
    assert "121.8 SD" in text
    assert "Bayes" not in text


def test_a_binomial_count_gets_bayes_factors_and_their_curve():
    text = " ".join(significance(f"{SERIES} --null-mass 0.85 --point-rate 0.6").stdout.split())
    assert "Any rate from 0 to 1 0.205 0.537" in text
    assert "The predicted rate, 0.6 0.0372" in text
    assert text.endswith("1 0.103 1 0.205 1 0.205")


def test_bayes_factors_as_json():
    found = json.loads(significance(f"{SERIES} --bayes --json").stdout)
    assert 10 ** found["log10_uniform"] == pytest.approx(0.205023, abs=5e-7)
    assert found["symmetric"]["log10_factors"][-1] == pytest.approx(found["log10_uniform"])


def test_dependent_test_samples_get_neither_p_nor_factors():
    assert json.loads(significance(f"{SERIES} --dependent --json").stdout)["log10_p"] is None
    text = significance(f"{SERIES} --dependent").stdout
    assert "permutation test" in text
    assert "Bayes" not in text


def test_a_design_that_luck_always_wins():
    text = significance("--correct 2 --tests 2 --classes 2 --recipes 21000").stdout
    assert "luck alone scores perfectly" in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (f"{SUPPES} --bayes", "need a binomial count"),
        (f"{SERIES} --bayes --dependent", "need a binomial count"),
        (f"{SUPPES} --chance 0.01", "either --classes or --chance"),
        ("--correct 1 --tests 2 --recipes 1", "either --classes or --chance"),
        ("--correct 1 --tests 2 --recipes 1 --classes 0", "classes is 0"),
        ("--correct 3 --tests 2 --recipes 1 --classes 2", "correct is 3"),
        (f"{SERIES} --point-rate 60", "point_rate is 60"),
    ],
)
def test_bad_input_gets_one_message_and_no_figures(arguments, cause):
    result = significance(arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


def test_the_size_of_the_search_is_never_assumed():
    assert significance("--correct 88 --tests 100 --classes 100").exit_code == 2


@pytest.mark.parametrize(
    ("log10_value", "text"),
    [(0, "1"), (-2, "0.01"), (-947.17, "6.76e-948"), (-400.00001, "1.00e-400"), (400, "1.00e+400")],
)
def test_numbers_beyond_floats_are_printed(log10_value, text):
    assert from_log10(log10_value) == text
