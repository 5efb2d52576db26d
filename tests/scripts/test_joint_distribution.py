import math
import re
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scripts.joint_distribution import (
    bell_holds,
    chsh_holds,
    ghz_expectations,
    ghz_holds,
    joint_distribution,
    main,
    symmetric_ghz_joint,
    three_variables_hold,
)

# Tenths land exactly on the inequalities' boundaries, and never within rounding of them.
tenths = st.sampled_from([step / 10 for step in range(-10, 11)])


def expectation(joint, name):
    positions = [joint.variables.index(v) for v in re.findall(r"[A-Z]'?", name)]
    return sum(p * math.prod(o[i] for i in positions) for o, p in joint.probabilities.items())


def assert_has(joint, expectations):
    assert min(joint.probabilities.values()) > 0
    assert sum(joint.probabilities.values()) == pytest.approx(1)
    found = {name: expectation(joint, name) for name in expectations}
    assert found == pytest.approx(expectations, abs=1e-8)


def exists(names, values, zero_means=()):
    expectations = dict(zip(names, values, strict=True)) | dict.fromkeys(zero_means, 0)
    joint = joint_distribution(expectations)
    if joint:
        assert_has(joint, expectations)
    return joint is not None


@settings(max_examples=150)
@given(st.tuples(tenths, tenths, tenths))
def test_theorem_3_agrees_with_the_linear_program(values):
    assert three_variables_hold(*values) == exists(["XY", "YZ", "XZ"], values, "XYZ")


@settings(max_examples=150)
@given(st.tuples(tenths, tenths, tenths, tenths))
def test_chsh_agrees_with_the_linear_program(values):
    names = ["AB", "AB'", "A'B", "A'B'"]
    assert chsh_holds(*values) == exists(names, values, ["A", "A'", "B", "B'"])


@settings(max_examples=150)
@given(st.tuples(tenths, tenths, tenths, tenths))
def test_theorem_6_agrees_with_the_linear_program(values):
    assert ghz_holds(*values) == exists(["A", "B", "C", "ABC"], values)


def test_bells_inequality_is_neither_necessary_nor_sufficient():
    cases = {
        (bell_holds(*values), exists(["XY", "YZ", "XZ"], values, "XYZ"))
        for values in product((-1, 0, 1), repeat=3)
    }
    assert cases == set(product((True, False), repeat=2))


def test_theorem_5_certain_factors_make_a_certain_product():
    assert exists(["A", "B", "C", "ABC"], [1, 1, 1, 1])
    assert not exists(["A", "B", "C", "ABC"], [1, 1, 1, 0.999])


@pytest.mark.parametrize("error", [0, 0.25, 0.499999, 0.5, 0.500001, 1])
def test_corollary_1_no_joint_below_one_half(error):
    expectations = ghz_expectations(error)
    assert exists(expectations, expectations.values()) == (error >= 0.5)
    assert ghz_holds(*expectations.values()) == (error >= 0.5)


@given(tenths, tenths)
def test_the_proofs_distribution_with_its_weights_put_right(each, abc):
    expectations = {"A": each, "B": each, "C": each, "ABC": abc}
    joint = symmetric_ghz_joint((each + 1) / 2, (abc + 1) / 2)
    assert (joint is not None) == exists(expectations, expectations.values())
    if joint:
        assert_has(joint, expectations)


def test_the_proofs_distribution_as_printed_has_the_wrong_mean():
    p, q = 0.8, 0.6
    weight = (3 * p - q) / 2
    x, y, z = (1 - weight) * (1 - q) / 3, weight * q / 3, (1 - weight) * q
    assert z + 2 * x + y != pytest.approx(p)
    assert expectation(symmetric_ghz_joint(p, q), "A") == pytest.approx(2 * p - 1)


def test_the_command_prints_a_distribution_or_says_that_there_is_none(capsys):
    main(["X1=1", "X1X2=-1"])
    assert "P(X1=+1, X2=-1) = 1\n" in capsys.readouterr().out
    main([])
    assert capsys.readouterr().out.count("No joint distribution") == 4


@pytest.mark.parametrize(
    "terms",
    [["AB"], ["AB=2"], ["AB=nan"], ["A*B=0"], ["=0"], ["A=0", "A=1"], ["ABCDEFGHIJKLMNOPQ=0"]],
)
def test_bad_input_gets_one_message(terms, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(terms)
    assert stopped.value.code == 1
    assert re.fullmatch(r"Error: .*\n", capsys.readouterr().err)
