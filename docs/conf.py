"""Sphinx's settings for `make docs`.

The site's source is the whole clone, so that a link works there as it does in the repository. The
README is its home page.
"""

import inspect
from collections import defaultdict
from pathlib import Path

from sphinx.application import Sphinx

import brainrec
from brainrec.estimators import PrototypeClassifier

project = html_title = "brainrec"
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md"]
exclude_patterns = [".*", "build", "data", "results"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 4
smartquotes = False  # They would turn an option's two hyphens into a dash.
highlight_language = "text"
suppress_warnings = ["misc.highlighting_failure"]
default_role = "py:obj"
autodoc_typehints = "none"  # The docstrings give the types, with shapes.
autodoc_member_order = "bysource"
# scikit-learn adds this method, whose docstring links into its own manual.
autodoc_default_options = {"exclude-members": "set_score_request"}
autosummary_generate = False
napoleon_custom_sections = [("Attributes", "params_style")]  # An entry may have several names.
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

# A page that is not listed here goes at the end of the guides.
START = ["walkthrough", "from-mne"]
GUIDES = [
    "data",
    "no-config",
    "python",
    "statistics",
    "controls",
    "time-course",
    "report",
    "recognition",
    "planning",
    "simulator",
    "clusters",
    "experiments",
]
REFERENCE = ["config", "api", "splits", "method", "channels", "quality", "formats"]
BACKGROUND = ["calibration", "benchmarks", "joint-distributions", "architecture"]

# The API reference's headings, and the packages whose public names go under each.
TOPICS = {
    "Running a study": ["workflow", "pipeline"],
    "Trials": ["io", "data"],
    "Splits": ["splits"],
    "Decoders and models": ["decoders", "models", "estimators"],
    "Analyses and controls": ["analyses"],
    "Statistics and planning": ["stats"],
    "Reports and figures": ["report"],
    "Simulation": ["simulate"],
}


def navigation() -> str:
    pages = {page.stem for page in Path(__file__).parent.glob("*.md")}
    unlisted = sorted(pages - {*START, *GUIDES, *REFERENCE, *BACKGROUND})
    parts = {
        "Start here": START,
        "Guides": GUIDES + unlisted,
        "Reference": REFERENCE,
        "Background": [*BACKGROUND, "../CHANGELOG"],
    }
    text = ""
    for caption, names in parts.items():
        entries = "".join(f"docs/{name}\n" for name in names)
        text += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n"
    return text


def api_entries() -> str:
    public = {name: getattr(brainrec, name) for name in brainrec.__all__}
    public["estimators.PrototypeClassifier"] = PrototypeClassifier
    topic_of = {package: topic for topic, packages in TOPICS.items() for package in packages}
    topics = defaultdict(list, {topic: [] for topic in TOPICS})
    for name, thing in public.items():
        topics[topic_of.get(thing.__module__.split(".")[1], "Other")].append(name)
    text = ""
    for topic, names in topics.items():
        lines = [".. currentmodule:: brainrec", "", ".. autosummary::", "   :nosignatures:", ""]
        lines += [f"   {name}" for name in names]
        for name in names:
            if inspect.isclass(public[name]):
                lines += ["", f".. autoclass:: brainrec.{name}", "   :members:"]
            else:
                lines += ["", f".. autofunction:: brainrec.{name}"]
        text += f"\n## {topic}\n\n```{{eval-rst}}\n" + "\n".join(lines) + "\n```\n"
    return text


def complete_page(app: Sphinx, name: str, source: list[str]) -> None:
    """Directives are added here, so that the pages stay plain Markdown."""
    if name == root_doc:
        source[0] += navigation()
    elif name == "docs/api":
        source[0] += api_entries()


def setup(app: Sphinx) -> None:
    app.connect("source-read", complete_page)
