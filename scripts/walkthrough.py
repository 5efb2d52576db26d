"""Run the steps of docs/walkthrough.md, and rewrite its output and figures from what they give."""

import argparse
import html
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from contextlib import chdir, redirect_stdout
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/walkthrough.md"
COLUMNS = 100
STEP = re.compile(
    r"```python\n(?P<code>.*?)```\n(?P<printed>\n```text\n.*?```\n)?"
    r"|```console\n\$ (?P<command>[^\n]*)\n.*?```\n"
    r"|<!-- methods -->\n(?:>[^\n]*\n)+",
    re.DOTALL,
)
# The page's prose explains this verdict, and has to be rewritten for any other.
VERDICT = "FAILED CONTROL: eyes\n"
# What `inspect` says of each file after the first.
FURTHER_FILES = re.compile(r"(?<=\n\n)(?:\S+\.fif: .*\n(?: .*\n)+\n)+")


def output_of(command: str) -> str:
    """What a command prints, with paths that start from the working folder."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    arguments = [sys.executable, "-X", "utf8", "-m", *shlex.split(command)]
    printed = subprocess.check_output(arguments, env=environment, encoding="utf-8")
    printed = FURTHER_FILES.sub("[and so on for the other files]\n\n", printed)
    lines = printed.replace(f"{Path.cwd()}{os.sep}", "").strip().splitlines()
    return "\n".join(line.rstrip() for line in lines)


def methods_paragraph() -> str:
    report = Path("results/study/report.html").read_text(encoding="utf-8")
    (paragraph,) = re.findall(r'<p class="methods">(.*?)</p>', report, re.DOTALL)
    return html.unescape(paragraph)


def rerun(page: str, recordings: Path, folder: Path) -> str:
    """The page with fresh output. Its steps run in `folder`, and leave their files there."""
    names: dict[str, object] = {}

    def refreshed(step: re.Match[str]) -> str:
        if step["command"]:
            return f"```console\n$ {step['command']}\n{output_of(step['command'])}\n```\n"
        if not step["code"]:
            lines = textwrap.wrap(methods_paragraph(), COLUMNS - 2, break_on_hyphens=False)
            return "<!-- methods -->\n" + "".join(f"> {line}\n" for line in lines)
        with redirect_stdout(io.StringIO()) as printed:
            exec(step["code"], names)
        if not step["printed"]:
            return step[0]
        text = textwrap.fill(printed.getvalue(), COLUMNS)
        return f"```python\n{step['code']}```\n\n```text\n{text}\n```\n"

    (folder / "p300").symlink_to(recordings.resolve(strict=True))
    with chdir(folder):
        page = STEP.sub(refreshed, page)
    plt.close("all")
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path, help="the folder of the six CSV files")
    recordings = parser.parse_args().recordings
    if not any(recordings.glob("*.csv")):
        parser.error(f"{recordings} holds no CSV file. Step 1 of {PAGE.name} says where they are.")
    with tempfile.TemporaryDirectory() as folder:
        page = rerun(PAGE.read_text(encoding="utf-8"), recordings, Path(folder))
        for figure in Path(folder).glob("*.png"):
            shutil.copy(figure, PAGE.parent / "images")
    PAGE.write_text(page, encoding="utf-8")
    if VERDICT not in page:
        sys.exit(f"The verdict has changed. Rewrite the prose of {PAGE.name}, and VERDICT here.")


if __name__ == "__main__":
    main()
