"""Refusals of counts and probabilities that make no sense."""

from brainrec.errors import SettingError

MOST_TESTS = 10**9
MOST_RECIPES = 1e300


def check_count(name: str, value: float, least: int, most: float) -> None:
    if not least <= value <= most or value != int(value):
        raise SettingError(f"{name} is {value}. Give a whole number from {least:,} to {most:,}.")


def check_probability(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise SettingError(
            f"{name} is {value}. Give a share above 0 and below 1, such as 0.25 for 25%."
        )


def check_design(tests: int, chance: float, recipes: int = 1) -> None:
    check_count("tests", tests, 1, MOST_TESTS)
    check_probability("chance", chance)
    check_count("recipes", recipes, 1, MOST_RECIPES)


def check_score(correct: int, tests: int, chance: float, recipes: int = 1) -> None:
    check_design(tests, chance, recipes)
    check_count("correct", correct, 0, tests)
