"""Every ratio of time and memory, as one table: python -m scripts.bench [PART ...]

All parts take over half an hour, and 6 GB in the temporary folder. It fails if a target is missed.
"""

import argparse
import os
import sys

from scripts.bench.measuring import HEADER, ONE_THREAD, apart, print_part

# By name, so that this process stays small: a child's peak memory starts from its parent's.
PARTS = {
    "search": "search:paper",
    "checks": "search:checks",
    "partitions": "search:partitions",
    "shapes": "shapes:rows",
    "whole": "whole:beside_the_script",
    "large": "whole:large_studies",
    "scale": "scale:rows",
    "reading": "reading:rows",
    "course": "time_course:rows",
    "classifier": "recognition:speed",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    names = parser.parse_args().parts or PARTS
    if unknown := [name for name in names if name not in PARTS]:
        parser.error(f"There is no part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
    os.environ |= ONE_THREAD
    print(HEADER, flush=True)
    if missed := sum(apart(print_part, name, PARTS[name]) for name in names):
        sys.exit(f"Targets missed: {missed}")


if __name__ == "__main__":
    main()
