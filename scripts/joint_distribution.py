"""Do given expectations of ±1 variables admit a joint distribution?

    python scripts/joint_distribution.py AB=-1 BC=-1 AC=-1
    python scripts/joint_distribution.py            # the examples of Suppes's paper

By Theorem 1 of Suppes, "From theory to experiment and back again", that is the same as asking
whether a hidden variable can explain them. A linear program decides it, and the paper's
inequalities are its closed forms for three cases. This script needs only NumPy and SciPy.
"""

import argparse
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog

MOST_VARIABLES = 16
MOST_COEFFICIENTS = 2**24
TOLERANCE = 1e-9
_VARIABLE = re.compile(r"[A-Za-z]\d*'*")


@dataclass(frozen=True)
class Joint:
    """The probability of each outcome that has any. Outcomes list the variables' values."""

    variables: tuple[str, ...]
    probabilities: dict[tuple[int, ...], float]


def joint_distribution(expectations: Mapping[str, float]) -> Joint | None:
    """Find a distribution with these expectations, or None if there is none.

    A key is a product of variables, each a letter with any digits and primes: "A", "A'B", "X1X2".
    """
    products = [_factors(name, value) for name, value in expectations.items()]
    variables = sorted({variable for product in products for variable in product})
    if len(variables) > MOST_VARIABLES or len(products) << len(variables) > MOST_COEFFICIENTS:
        raise ValueError(
            f"{len(products)} expectations of {len(variables)} variables are too many. Give at most"
            f" {MOST_VARIABLES} variables, and {MOST_COEFFICIENTS:,} expectations times outcomes."
        )
    outcomes = np.array(list(itertools.product((1, -1), repeat=len(variables))), dtype=int)
    # The empty product is 1 for every outcome, which makes the probabilities sum to 1.
    rows = [outcomes[:, [variables.index(v) for v in p]].prod(axis=1) for p in [[], *products]]
    solved = linprog(
        np.zeros(len(outcomes)),
        A_eq=np.array(rows),
        b_eq=[1, *expectations.values()],
        options={"primal_feasibility_tolerance": TOLERANCE},
    )
    if solved.status == 2:
        return None
    if not solved.success:
        raise RuntimeError(f"The linear program was left undecided: {solved.message}")
    found = zip(map(tuple, outcomes.tolist()), solved.x.tolist(), strict=True)
    return Joint(tuple(variables), {outcome: p for outcome, p in found if p > 0})


def three_variables_hold(xy: float, yz: float, xz: float) -> bool:
    """Theorem 3 (Suppes and Zanotti): exactly when X, Y and Z of mean 0 have a distribution."""
    return -1 - TOLERANCE <= xy + yz + xz <= 1 + 2 * min(xy, yz, xz) + TOLERANCE


def bell_holds(xy: float, yz: float, xz: float) -> bool:
    """Bell's inequality (13), which is neither necessary nor sufficient for a distribution."""
    return 1 + yz + TOLERANCE >= abs(xy - xz)


def chsh_holds(ab: float, ab_prime: float, a_prime_b: float, a_prime_b_prime: float) -> bool:
    """Theorem 4 (Clauser, Horne, Shimony, Holt; Fine): exactly when A, A', B and B' have one."""
    return _signed_sums_within_two([ab, ab_prime, a_prime_b, a_prime_b_prime])


def ghz_holds(a: float, b: float, c: float, abc: float) -> bool:
    """Theorem 6 (de Barros and Suppes), inequalities 21 to 24: exactly when A, B and C have one."""
    return _signed_sums_within_two([a, b, c, abc])


def ghz_expectations(error: float) -> dict[str, float]:
    """The GHZ state's expectations, weakened by the paper's ε. Below 1/2 they have no joint."""
    return {"A": 1 - error, "B": 1 - error, "C": 1 - error, "ABC": error - 1}


def symmetric_ghz_joint(p: float, q: float) -> Joint | None:
    """The proof's distribution for P(A = 1) = P(B = 1) = P(C = 1) = p and P(ABC = 1) = q.

    The paper prints the two mixing weights the wrong way round; here they are as they must be.
    """
    weight = (3 * p - q) / 2
    if not (-TOLERANCE <= weight <= 1 + TOLERANCE and 0 <= q <= 1):
        return None
    by_minus_signs = [
        weight * q,
        weight * (1 - q) / 3,
        (1 - weight) * q / 3,
        (1 - weight) * (1 - q),
    ]
    outcomes = itertools.product((1, -1), repeat=3)
    found = {outcome: by_minus_signs[outcome.count(-1)] for outcome in outcomes}
    return Joint(("A", "B", "C"), {outcome: share for outcome, share in found.items() if share > 0})


def _signed_sums_within_two(values: Sequence[float]) -> bool:
    return all(abs(sum(values) - 2 * value) <= 2 + TOLERANCE for value in values)


def _factors(product: str, expectation: float) -> list[str]:
    factors = _VARIABLE.findall(product)
    if not factors or "".join(factors) != product:
        raise ValueError(f"{product!r} is no product of variables. Write it like A, A'B or X1X2.")
    if not -1 <= expectation <= 1:
        raise ValueError(f"E({product}) is {expectation}. It must lie between -1 and 1.")
    return factors


def _parse(terms: Sequence[str]) -> dict[str, float]:
    expectations: dict[str, float] = {}
    for term in terms:
        product, _, number = term.partition("=")
        try:
            value = float(number)
        except ValueError:
            raise ValueError(f"Cannot read {term!r}. Write it like AB=-0.5.") from None
        if product in expectations:
            raise ValueError(f"E({product}) is given twice. Give it once.")
        expectations[product] = value
    return expectations


def _report(expectations: Mapping[str, float]) -> None:
    joint = joint_distribution(expectations)
    print(", ".join(f"E({product}) = {value:.4g}" for product, value in expectations.items()))
    if joint is None:
        print("  No joint distribution exists.")
        return
    print("  A joint distribution exists. One is:")
    for outcome, probability in joint.probabilities.items():
        values = (
            f"{name}={value:+d}" for name, value in zip(joint.variables, outcome, strict=True)
        )
        print(f"    P({', '.join(values)}) = {probability:.6g}")


def _examples() -> dict[str, dict[str, float]]:
    root = math.sqrt(0.5)
    return {
        "Three variables, each opposed to the others": {"XY": -0.5, "YZ": -0.5, "XZ": -0.5},
        "CHSH at the quantum maximum": {"AB": root, "AB'": root, "A'B": root, "A'B'": -root},
        **{f"GHZ with an error of {error}": ghz_expectations(error) for error in (0, 0.49, 0.5)},
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Find a joint distribution of ±1 variables.")
    parser.add_argument("terms", nargs="*", metavar="PRODUCT=EXPECTATION", help="such as AB=-0.5")
    terms = parser.parse_args(arguments).terms
    if not terms:
        for title, expectations in _examples().items():
            print(f"\n{title}")
            _report(expectations)
        return
    try:
        _report(_parse(terms))
    except ValueError as error:
        parser.exit(1, f"Error: {error}\n")


if __name__ == "__main__":
    main()
