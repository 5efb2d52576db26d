"""A methods paragraph, written from what ran."""

from collections.abc import Callable, Iterator, Sequence

from brainrec.report.saved import Saved
from brainrec.report.wording import AXES, counted, joined, span
from brainrec.search.grid import WHITENED
from brainrec.study.saving.tables import by_halves

# How the text cites a work: its reference.
REFERENCES = {
    "Dobyns, 1992": "Dobyns, Y. H. (1992). On the Bayesian analysis of REG data. Journal of"
    " Scientific Exploration, 6, 23–45.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure."
    " Scandinavian Journal of Statistics, 6, 65–70.",
    "Ince et al., 2021": "Ince, R. A. A., Paton, A. T., Kay, J. W., & Schyns, P. G. (2021)."
    " Bayesian inference of population prevalence. eLife, 10, e62461.",
    "Phipson & Smyth, 2010": "Phipson, B., & Smyth, G. K. (2010). Permutation p-values should never"
    " be zero: calculating exact p-values when permutations are randomly drawn. Statistical"
    " Applications in Genetics and Molecular Biology, 9, Article 39.",
    "Suppes, 2003": "Suppes, P. (2003). From theory to experiment and back again. In M. C."
    " Galavotti (Ed.), Observation and Experiment in the Natural and Social Sciences. Kluwer.",
    "Suppes et al., 1998": "Suppes, P., Han, B., & Lu, Z.-L. (1998). Brain-wave recognition of"
    " sentences. Proceedings of the National Academy of Sciences, 95, 15861–15866.",
    "Weir, 1960": "Weir, J. B. de V. (1960). Standardized t. Nature, 185, 558.",
}
_SPLITS = {
    "within_subject": "Trials were divided at random",
    "odd_even": "Each class's odd- and even-numbered trials were divided",
    "by_run": "Trials were divided by run",
    "across_subjects": "Trials were divided by subject",
    "across_conditions": "Trials were divided by condition",
}
_CONTROLS = {
    "before_onset": "the stretch before onset",
    "eyes": "the sensors nearest the eyes",
    "sentence_length": "prototypes with and without the response to the stimulus's end",
    "word_onsets": "prototypes with and without the responses to word onsets",
}
_NOUNS = {
    "max_sd": "censoring limits",
    "low_hz": "low edges",
    "width_hz": "band widths",
    "sines": "numbers of sine waves",
    "start_s": "window starts",
    "end_s": "window ends",
    "lag_s": "lags",
    "word_fraction": "stretch lengths",
}


def references(paragraphs: Sequence[str]) -> list[str]:
    return [full for cited, full in REFERENCES.items() if any(cited in p for p in paragraphs)]


def methods(members: Sequence[Saved], run: Saved) -> str:
    """For one analysis, or for the subjects of a group, who share their settings."""
    opening = (
        f"{'Simulated ' * run.get('simulated', False)}EEG was analysed with brainrec"
        f" {run['versions']['brainrec']}, by the prototype method of Suppes (Suppes et al., 1998;"
        " Suppes, 2003)"
    )
    opening += f", separately for each of {len(members):,} subjects." if len(members) > 1 else "."
    parts = (
        _data(members),
        _split(members),
        _search(members),
        _tests(members),
        _beyond(members, run),
    )
    return " ".join([opening, *(sentence for part in parts for sentence in part)])


def _span(members: Sequence[Saved], value: Callable[[Saved], float | Sequence[float]]) -> str:
    """One number, or the range over the subjects."""
    found = [value(member) for member in members]
    values = [v for each in found for v in (each if isinstance(each, Sequence) else [each])]
    low, high = (f"{round(v, 3):,.10g}" for v in (min(values), max(values)))
    return low if low == high else f"{low} to {high}"


def _data(members: Sequence[Saved]) -> Iterator[str]:
    data = members[0]["settings"]["data"]
    start_s, end_s = data["epoch_s"]
    yield (
        f"Epochs from {span(1000 * start_s, 1000 * end_s)} ms relative to onset were taken from"
        f" recordings sampled at {_span(members, lambda a: a['native_rate_hz'])} Hz."
    )
    if delay_s := data["trigger_delay_s"]:
        yield f"Onsets were shifted by {1000 * delay_s:g} ms from their markers."
    if reference := data["reference"]:
        names = [reference] if isinstance(reference, str) else reference
        to = "their average" if names == ["average"] else joined(names)
        yield f"Channels were re-referenced to {to}."
    if data["reject_volts"]:
        yield f"Trials over {1e6 * data['reject_volts']:g} µV peak to peak were rejected."
    baseline = f"Each trial's mean {'before onset ' * (start_s < 0)}was subtracted"
    if any(analysis["rate_hz"] != analysis["native_rate_hz"] for analysis in members):
        rate = _span(members, lambda a: a["rate_hz"])
        baseline += f", and trials were decimated to {rate} Hz with a zero-phase anti-alias filter"
    yield f"{baseline}."


def _split(members: Sequence[Saved]) -> Iterator[str]:
    first, asked = members[0], members[0]["settings"]["split"]
    ours, theirs = (
        f"; from {joined(asked[side], 30)}" if asked[side] else ""
        for side in ("prototypes", "tests")
    )

    def each(key: str) -> str:
        size = _span(members, lambda a: a["split"][key])
        return "1 trial each" if size == "1" else f"averages of {size} trials"

    yield (
        f"{_SPLITS[first['split']['kind']]} (seed {first['seed']}) into a prototype for each of"
        f" {_span(members, lambda a: a['classes'])} classes ({each('trials_per_prototype')}{ours})"
        f" and {_span(members, lambda a: a['tests'])} test samples"
        f" ({each('trials_per_test')}{theirs}), with no trial in both."
    )
    if by_halves(first):
        yield "That split, of one half of the subjects against the other, is only an illustration."
    if asked["pool"]:
        yield "Test subjects were pooled."
    elif not first["settings"]["per_subject"] and asked["kind"] != "across_subjects":
        yield "Each subject had their own prototypes, and all test samples were counted together."
    if left_out := sorted({name for a in members for name in a["split"]["left_out"]}):
        yield f"Too few trials remained for the classes {joined(left_out)}, which were left out."
    if not all(analysis["split"]["order_checked"] for analysis in members):
        yield (
            "The order of presentation could not be checked for confounds, and any stored average"
            " is counted here as one trial."
        )
    if cause := next((a["confounded"] for a in members if a["confounded"]), None):
        yield f"The design is confounded, and was analysed regardless: {cause}"


def _search(members: Sequence[Saved]) -> Iterator[str]:
    first, grids = members[0], members[0]["grids"]
    yield (
        "A test sample counted as recognised if its own class's prototype alone had the smallest"
        " sum of squared differences from it."
    )
    yield from dict.fromkeys(sentence for grid in grids for sentence in _steps(grid))
    described = ", together with ".join(map(_grid, grids))
    if any(analysis["grids"] != grids for analysis in members):
        described = f"for {first['name']}, {described}"
    if all(analysis["recipes"] == 1 for analysis in members):
        frozen = ", frozen from an earlier analysis," if first["settings"]["confirm"] else ""
        yield f"One recipe{frozen} was used: {described}."
        return
    yield f"The search covered {_span(members, lambda a: a['recipes'])} recipes: {described}."
    yield (
        "The held-out rate was estimated by repeated cross-validation, in which the recipe was"
        " chosen on some test samples and scored on the others."
    )


def _steps(grid: Saved) -> Iterator[str]:
    if grid["max_sd"]:
        yield "At each time point, trials beyond a censoring limit were left out of their average."
    if grid["sines"]:
        yield "Prototypes were reduced to their strongest sine waves, with test samples unfiltered."
    elif grid["order"]:
        yield (
            "Averages were band-pass filtered without phase shift, with the gain of a Butterworth"
            f" filter of order {grid['order']}."
        )
    else:
        yield "Averages were band-pass filtered without phase shift, with sharp edges."
    if grid["lag_s"]:
        yield (
            "With word timing, the mean square was taken over a stretch that began a lag after each"
            " word of the prototype's sentence."
        )
    if WHITENED in grid["sensors"]:
        yield (
            "For the whitened sensor, all EEG channels were combined after decorrelating their"
            " noise, and prototypes were shrunk by their reliability; both were learnt from"
            " prototype trials only."
        )


def _grid(grid: Saved) -> str:
    sensors = ["the whitened sensor" if name == WHITENED else name for name in grid["sensors"]]
    named = joined(sensors) if len(sensors) <= 6 else counted(len(sensors), "sensor")
    return joined([named, *(_axis(axis, grid[axis]) for axis in AXES if grid[axis])])


def _axis(axis: str, values: Sequence[float]) -> str:
    _, unit, factor = AXES[axis]
    low, high = factor * min(values), factor * max(values)
    unit = "" if axis == "sines" else f" {unit}"
    if len(values) == 1:
        return f"a {_NOUNS[axis].replace('s of', ' of').removesuffix('s')} of {low:g}{unit}"
    return f"{len(values):,} {_NOUNS[axis]} ({low:g} to {high:g}{unit})"


def _tests(members: Sequence[Saved]) -> Iterator[str]:
    tests = [analysis["permutation"] for analysis in members if analysis["permutation"]]
    if not tests:
        yield "No permutation test was run."
        return
    count = _span(tests, lambda test: test["permutations"])
    if all(test["exhaustive"] for test in tests):
        drawn = f"all {count} possible relabellings"
    else:
        drawn = f"{count} relabellings (Phipson & Smyth, 2010)"
    searched = any(analysis["recipes"] > 1 for analysis in members)
    corrected = ", each scored by the best of all recipes, which corrects p for the search"
    yield f"The {'best ' * searched}count was compared with those of {drawn}{corrected * searched}."
    yield from dict.fromkeys(test["hypothesis"] for test in tests)


def _beyond(members: Sequence[Saved], run: Saved) -> Iterator[str]:
    first = members[0]
    ran = {c["name"]: None for a in members for c in a["controls"] if c["ran"]}
    if ran:
        controls = "; ".join(_CONTROLS[name] for name in ran)
        yield f"As controls, corrected for their number, the method was applied to: {controls}."
    if any(analysis["bayes"] for analysis in members):
        yield (
            "Bayes factors were computed over a range of prior widths (Dobyns, 1992), from one"
            " recipe's count on test samples that had not chosen it."
        )
    if found := first.get("partitions"):
        yield f"{len(found['each']):,} partitions of the subjects were analysed."
        yield found["hypothesis"]
    if first.get("refinement"):
        yield "A finer grid around the best recipes was explored; p is that of the coarse grid."
    tested = sum(bool(analysis["permutation"]) for analysis in run["analyses"])
    if first["permutation"] and tested > 1:
        yield f"The p-values of the run's {tested:,} analyses were adjusted together (Holm, 1979)."
    for group in (group for group in run["groups"] if first["name"] in group["analyses"]):
        if group["mean_test"]:
            yield "Held-out rates were compared with chance by the standardized t (Weir, 1960)."
        yield "The effect's prevalence was estimated under a uniform prior (Ince et al., 2021)."
