"""Draw the report's main figures side by side: readme_figure.py RESULTS docs/images/demo.png."""

import io
import sys

import matplotlib as mpl
from PIL import Image

import brainrec as br
from brainrec.report.sections import main_panels
from brainrec.report.style import RC, Panel, figure_of

SHOWN = "null", "averages", "sensors"


def picture(panel: Panel) -> Image.Image:
    file = io.BytesIO()
    with mpl.rc_context(RC):
        figure_of(panel).savefig(file, format="png", dpi=170)
    return Image.open(file)


def main(results: str, target: str) -> None:
    panels = {panel.name: panel for panel in main_panels(br.load_results(results).analysis())}
    pictures = [picture(panels[name]) for name in SHOWN]
    width, height = pictures[0].size
    row = Image.new("RGB", (width * len(pictures), height), "white")
    for k, one in enumerate(pictures):
        row.paste(one, (k * width, 0))
    row.quantize(256, Image.Quantize.MAXCOVERAGE).save(target, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
