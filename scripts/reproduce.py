"""Run the paper's experiments on simulated studies, and recompute its published statistics.

Usage: python scripts/reproduce.py [RESULTS_FOLDER]
"""

import runpy
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

import brainrec as br
from brainrec.cli.terminal import print_rows
from brainrec.pipeline.config.syntax import load_yaml

ROOT = Path(__file__).resolve().parents[1]
HEADING = ("Analysis", "r", "Best", "Held-out", "Chance", "p", "Luck's best")

EXACT = """\
These follow from the counts that the papers print. No recording and no simulation is involved."""
SIMULATED = """\
Suppes's recordings are not available. These studies have his shapes, and a planted signal whose
strength was chosen to give rates in his range. They show that the method finds what was planted.
They replicate none of his rates, and are no evidence about brains."""

Row = tuple[str, ...]


def simulated_configs(folder: Path) -> list[Path]:
    """The demo is left out: it is sentences_100 again, from a far larger recording.

    So are those without a grid, which are not of the paper.
    """
    paths = (path for path in sorted(folder.glob("*.yaml")) if path.stem != "demo")
    return [path for path in paths if _is_of_the_paper(load_yaml(path).content)]


def _is_of_the_paper(content: dict[str, Any]) -> bool:
    sections = (content, *content.get("analyses", ()))
    return "simulate" in content and any("grid" in section for section in sections)


def run(config: Path, out: Path) -> list[Row]:
    began = time.perf_counter()
    results = br.run(config, out=out / config.stem, jobs=1)
    for failure in results.failures:
        raise br.BrainrecError(f"{config.name}: {failure['name']}: {failure['error']}")
    print(f"{config.name} took {time.perf_counter() - began:.0f} s", file=sys.stderr, flush=True)
    return [row for result in results.outlines for row in rows_of(result)]


def rows_of(result: br.Result) -> Iterator[Row]:
    name, recipes, chance = result.name, f"{result.recipes:,}", f"{result.chance:.1%}"
    if found := result.partitions:
        rates = f"mean {found.mean_rate:.0%}", f"mean {found.mean_held_out_rate:.0%}"
        yield name, recipes, *rates, chance, f"{found.p_value:.1g}", ""
        return
    rates = f"{result.best.correct}/{result.tests}", f"{result.held_out.rate:.0%}"
    test = result.permutation
    yield name, recipes, *rates, chance, f"{test.p_value:.2g}", f"{test.mean:.1f}"
    if refined := result.refinement:
        count = f"{refined.best.correct}/{result.tests}"
        yield f"{name}, refined (exploratory)", f"+{refined.recipes:,}", count, *[""] * 4


def banner(title: str, text: str) -> None:
    print(f"\n{'=' * 100}\n{title}\n{'=' * 100}\n{text}")


def main(configs: Path, out: Path, jobs: int = -1) -> None:
    calls = (delayed(run)(config, out) for config in simulated_configs(configs))
    rows = [row for each in Parallel(n_jobs=jobs, batch_size=1)(calls) for row in each]
    banner("PART 1. REPRODUCED EXACTLY: the published statistics", EXACT)
    runpy.run_path(str(ROOT / "scripts" / "published.py"), run_name="__main__")
    banner("PART 2. ONLY SIMULATED: the recognition rates", SIMULATED)
    print_rows("Simulated studies", [HEADING, *rows])
    print(f"\nEach experiment's report.html is in its folder under {out}.")


if __name__ == "__main__":
    try:
        main(ROOT / "configs", Path(sys.argv[1] if len(sys.argv) > 1 else "results/reproduce"))
    except br.BrainrecError as error:
        sys.exit(str(error))
