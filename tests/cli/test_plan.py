import json

import pytest
from typer.testing import CliRunner

from brainrec.cli import app

SIMULATED = "--classes 8 --simulate --studies 3 --jobs 1 --grid sensors=C4-T6"


def plan(arguments):
    return CliRunner().invoke(app, ["plan", *arguments.split()])


def test_suppess_eight_images():
    text = plan("--classes 8 --tests-per-class 1 --recipes 95550 --rate 0.9").stdout
    text = " ".join(text.split())
    assert "Needed 8 (100.0%)" in text
    assert "Power 43.0%" in text
    assert "Test samples a class for 80% power 2" in text


def test_json_has_the_sizes_and_both_rules_errors():
    found = json.loads(
        plan("--classes 8 --recipes 100 --rate 0.5 --trials-per-test 3 --json").stdout
    )
    assert found["tests"] == 32
    assert found["trials_per_class_needed"] == 6 * found["tests_per_class_needed"]
    classical = found["errors"]["classical"]
    assert classical["type_1"] < classical["type_1_stopping"]


def test_a_row_of_dobynss_table():
    design = "--classes 2 --tests-per-class 50 --recipes 1 --rate 0.5002"
    text = " ".join(plan(f"{design} --alpha 0.01 --bayes-threshold 1").stdout.split())
    assert "(uniform prior) 0.0352 0.982" in text
    assert "more than 10,000" in text


def test_a_design_too_small_for_its_search():
    assert (
        "not even a perfect score" in plan("--classes 2 --tests-per-class 4 --recipes 999").stdout
    )


def test_simulation_stops_at_the_first_count_with_enough_power():
    found = json.loads(plan(f"{SIMULATED} --set signal=20 --json").stdout)
    assert [(row["trials"], row["power"]) for row in found["simulated"]] == [(4, 1)]
    assert found["trials_per_class_needed"] == 4


def test_simulation_of_given_counts_without_signal():
    text = plan(f"{SIMULATED} --set signal=0 --trials 4 --trials 6").stdout
    assert text.count("% to ") == 2
    assert "80% power was not reached" in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--classes 8", "Give --recipes"),
        ("--classes 0 --recipes 1", "classes is 0"),
        ("--classes 8 --recipes 1 --rate 60", "rate is 60"),
        ("--classes 8 --recipes 1 --looks 0", "looks is 0"),
        ("--classes 8 --recipes 1 --trials 4", "--trials needs --simulate"),
        ("--classes 8 --recipes 1 --trials-per-test 4", "--trials-per-test needs --rate"),
        (f"{SIMULATED} --rate 0.5", "--rate is for the formulas"),
        (f"{SIMULATED} --set signl=1", "Did you mean 'signal'"),
        (f"{SIMULATED} --set signal", "KEY=VALUE"),
        (f"{SIMULATED} --set signal=big", "--set signal"),
        (f"{SIMULATED} --set signal=-1", "signal is -1"),
        (f"{SIMULATED} --set subjects=3", "one subject"),
        (f"{SIMULATED} --grid sensors=Q9", "Q9"),
        (f"{SIMULATED} --grid end_s=5", "outside the epoch"),
        (f"{SIMULATED} --trials 0", "trials is 0"),
    ],
)
def test_bad_input_gets_one_message_and_no_figures(arguments, cause):
    result = plan(arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr
