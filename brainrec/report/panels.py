"""Which figures a result gets, and their captions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from brainrec.analyses.result import PROFILED_AXES, Result
from brainrec.analyses.result_parts import Answers, AveragingCurve, Partitions, Stability
from brainrec.decoders.grid import AXES
from brainrec.report import plot_classes, plot_group, plot_scalp, plot_stimulus
from brainrec.report.headline import Headline, headline_partitions
from brainrec.report.plot_classes import Classes, plot_averages, plot_confusion
from brainrec.report.plot_decoding import (
    BAND,
    WINDOW,
    fit_of,
    null_limit,
    plot_bands,
    plot_fit,
    plot_profile,
    plot_trial,
    plot_windows,
    varying,
)
from brainrec.report.plot_evidence import (
    plot_averaging,
    plot_bayes,
    plot_controls,
    plot_null,
    plot_null_growth,
    plot_running_null,
    plot_stability,
)
from brainrec.report.plot_group import (
    plot_partition_sizes,
    plot_partitions,
    plot_prevalence,
    plot_subjects,
)
from brainrec.report.plot_scalp import plot_channels, plot_pattern, plot_sensors
from brainrec.report.style import Frame, Panel, letter_widths, row_labels, shortened
from brainrec.stats.group import Group
from brainrec.wording import counted, joined, typeset_log10

PLAIN, WITH_BAR = Frame(), Frame(right=0.68)
HEAD = Frame(left=0.25, right=0.7, top=0.22, bottom=0.08)
_NULL_LIMIT = "Luck exceeds the marked level in at most 1 search in 20."
_LINE_INCHES, _LETTER_INCHES = 0.115, 0.058  # Of the type that names rows.
_MOST_PATTERNS = 3
_LEAST_SHARE = 0.05  # Components with less of the variance are mostly noise.


def panel(
    name: str,
    title: str,
    caption: str,
    plot: Callable[..., object],
    drawn: Any,
    *,
    frame: Frame = PLAIN,
    **options: Any,
) -> Panel:
    return Panel(name, title, caption, partial(plot, drawn, **options), frame)


def rows_frame(names: Sequence[str], *, least: float = PLAIN.height) -> Frame:
    """Tall enough for a row each, and with a margin that holds the names."""
    rows = [label.split("\n") for label in row_labels(names)]
    letters = max(sum(letter_widths(line)) for lines in rows for line in lines)
    rows_inches = _LINE_INCHES * max(map(len, rows)) * len(rows)
    height = max(least, PLAIN.top + PLAIN.bottom + rows_inches)
    return Frame(left=max(0.45, 0.15 + _LETTER_INCHES * letters), height=height)


def matrix_frame(classes: Sequence[str]) -> Frame:
    if len(classes) > plot_classes.MOST_NAMED:
        return Frame(top=0.24)
    return replace(rows_frame(plot_classes.with_numbers(classes)), top=0.24)


def outcome_panels(result: Result) -> Iterator[Panel]:
    """Was it recognised, and how well?"""
    if partitions := headline_partitions(result):
        yield from partition_panels(partitions)
        return
    yield from _null(result)
    if curve := result.averaging_curve:
        caption = "The training trials stay, and the recipe is chosen afresh at each size."
        if result.split.cross_validated:
            caption = "The scores of several test trials of one class are averaged."
        caption += _thinned(result, curve)
        yield panel("averaging", "Trials averaged.", caption, plot_averaging, result)
    if result.features:
        frame = rows_frame(list(plot_stimulus.feature_rates(result)))
        caption = "Timing is each stimulus's length and word onsets. Lines are 95% intervals."
        plot = plot_stimulus.plot_features
        yield panel("features", "What each feature adds.", caption, plot, result, frame=frame)


def trust_panels(result: Result) -> Iterator[Panel]:
    """Can I trust it?"""
    probes = [control.probe for control in result.controls if control.probe]
    partitioned = result.partitions_are_headline
    # Beside the partitions' rate, that of a control on one of them would mislead.
    if probes and (not partitioned or all(probe.partitions for probe in probes)):
        caption = "What the same method gets from each rival explanation alone. See the table."
        yield panel("controls", "Controls.", caption, plot_controls, result, frame=Frame(left=1.0))
    if (splits := result.stability) and not partitioned:
        caption = "The first is the split reported. Do not pick among them."
        caption += _thinned(result, splits)
        yield panel("stability", "Other splits.", caption, plot_stability, result)


def when_and_where_panels(result: Result) -> Iterator[Panel]:
    """When and where, for one analysis?"""
    if result.partitions_are_headline:
        # Whatever was fitted on the result's own split is of just one of the partitions.
        yield from channel_panels(Classes.of(result), "partitions")
        return
    if result.searched is result:
        yield from _sensor_panels(result)
    yield from _responses(result) if result.features else _patterns(result)


def class_panels(classes: Classes, result: Result) -> Iterator[Panel]:
    """What was confused with what? `result` says how the answers came about."""
    if classes.averages:
        yield _averages(classes)
    if classes.answers:
        yield _confusion(classes, classes.answers, result)


def paper_panels(result: Result) -> Iterator[Panel]:
    """Suppes's other figures: of the search beside the result, if only that has a grid."""
    search = result.searched
    if search is not result:
        yield from (replace(each, name="search-null") for each in _null(search))
        yield from _sensor_panels(search)
    yield from _fit_panels(search)
    yield from _grid_panels(search)
    yield from _evidence_panels(search)
    yield from _bayes(result)


def _thinned(result: Result, part: AveragingCurve | Stability) -> str:
    thinned = f" The grid was thinned to {part.recipes:,} recipes for this."
    return thinned if part.recipes < result.recipes else ""


def _null(result: Result) -> Iterator[Panel]:
    permuted = "labels are permuted or " if result.permutation else ""
    if result.split.cross_validated:
        caption = "The true class's score, summed over the trials, under true and wrong labels."
    elif result.recipes > 1:
        caption = (
            "The observed best count, and the best that the same search reaches by luck when"
            f" {permuted}its recipes guess independently (the extreme statistic)."
        )
    else:
        caption = f"The observed count, and those when {permuted}the decoder guesses."
    if result.permutation or not result.split.cross_validated:
        yield panel("null", "Could it be luck?", caption, plot_null, result)


def _sensor_panels(result: Result) -> Iterator[Panel]:
    if rates := plot_scalp.sensor_rates(result):
        yield _sensors(result, list(rates))


def _fit_panels(result: Result) -> Iterator[Panel]:
    if result.fits:
        yield from (_fit(result, "best"), _fit(result, "worst"))
    trial = result.drawing.trial
    caption = f"After the baseline, at {trial.rate_hz:g} Hz, before averaging and filtering."
    yield panel("trial", "One trial.", caption, plot_trial, result)


def _sensors(result: Result, sensors: list[str]) -> Panel:
    _, ends = plot_scalp.sensor_places(result, sensors)
    caption = "Each sensor's best rate over all bands and windows"
    if ends:
        pairs = sum(len(each) == 2 for each in ends.values())
        shown, frame = len(ends) - max(0, pairs - plot_scalp.MOST_PAIRS), HEAD
        caption += ", seen from above."
        if pairs:
            caption += " A line is a bipolar pair."
    else:
        shown = min(len(sensors), plot_scalp.MOST_ROWS)
        frame = rows_frame(sensors[:shown])
        caption += ". There is no map, as the names give no places on the scalp."
    if shown < len(sensors):
        caption += f" It shows {shown} of {len(sensors):,}; the table has all."
    if result.own_best.sensor not in sensors:
        caption += f" The best recipe ({result.own_best}) scored at least as well."
    if null_limit(result) is not None:
        caption += f" {_NULL_LIMIT}"
    return panel("sensors", "Where.", caption, plot_sensors, result, frame=frame)


def _fit(result: Result, which: str) -> Panel:
    fit, split = fit_of(result, which), result.split
    among = "those recognised" if fit.recognised else "all, as none was recognised"
    caption = (
        f"“{shortened(fit.label, 80)}” under the best recipe: the"
        f" {'nearest' if which == 'best' else 'furthest'} test sample among {among}."
    )
    if split.kind == "across_conditions":
        trained, tested = map(joined, split.sides)
        caption += f" Prototype from {trained}, test from {tested}."
    if fit.unit != "V":
        caption += " Only the strongest whitened component is drawn."
    if fit.sines_hz is not None:
        caption += f" The prototype's sines: {joined([f'{hz:.3g}' for hz in fit.sines_hz])} Hz."
    title = f"{which.capitalize()} fit."
    return panel(f"fit-{which}", title, caption, plot_fit, result, which=which)


def _grid_panels(result: Result) -> Iterator[Panel]:
    if found := varying(result, BAND):
        best, frame = found[0].best, WITH_BAR if len(found[1]) > 1 else PLAIN
        caption = f"At {best.sensor_text}, {best.window_text}. The band runs from L to L + W."
        yield panel("bands", "Rate by band.", caption, plot_bands, result, frame=frame)
    if found := varying(result, WINDOW):
        best, frame = found[0].best, WITH_BAR if len(found[1]) > 1 else PLAIN
        caption = f"At {best.sensor_text}, {best.spectral_text}."
        yield panel("windows", "Rate by window.", caption, plot_windows, result, frame=frame)
    for axis in PROFILED_AXES:
        if varying(result, [axis]):
            caption = "Counted on the test samples that chose the recipe, and so optimistic."
            name, title = f"profile-{axis}".replace("_", "-"), f"{AXES[axis].label}."
            yield panel(name, title, caption, plot_profile, result, axis=axis)


def _patterns(result: Result) -> Iterator[Panel]:
    for pattern in result.patterns[:1]:
        frame = _map_frame(pattern.channels, result.drawing.positions)
        caption = "How this component shows at each channel. Its sign is arbitrary."
        if len(result.patterns) > 1:
            whose = f"subject {pattern.subject}" if pattern.subject else "one fold"
            caption += f" For {whose}, the first of {len(result.patterns)}."
        strong = sum(share >= _LEAST_SHARE for share in pattern.shares[:_MOST_PATTERNS])
        if not Headline.of_split(result).significant:
            strong, caption = 1, f"{caption} Noise has patterns too, and this may be one."
        for k in range(min(max(strong, 1), len(pattern.shares))):
            name, title = f"pattern-{k + 1}", f"Scalp pattern {k + 1}."
            yield panel(name, title, caption, plot_pattern, result, component=k, frame=frame)


def _responses(result: Result) -> Iterator[Panel]:
    caption = "The four largest, each where it peaks. Features that go together share a response."
    plot = plot_stimulus.plot_responses
    yield panel("responses", "Response functions.", caption, plot, result)
    caption, plot = "The main part of its response function.", plot_stimulus.plot_response_map
    for k, each in enumerate(plot_stimulus.strongest_responses(result)[:_MOST_PATTERNS], 1):
        name, title = f"response-map-{k}", f"Response to {shortened(each.feature, 40)}."
        frame = _map_frame(each.channels, result.drawing.positions)
        yield panel(name, title, caption, plot, result, feature=each.feature, frame=frame)


def _map_frame(channels: Sequence[str], places: plot_scalp.Places) -> Frame:
    if plot_scalp.placed(channels, places):
        return replace(HEAD, top=0.1, bottom=0.26)
    return rows_frame(channels[: plot_scalp.MOST_ROWS])


def channel_panels(classes: Classes, over: str) -> Iterator[Panel]:
    if classes.averages and len(set((weights := classes.averages.weights).values())) > 1:
        caption = (
            "How much the decoder rests on each channel: the size of its patterns there or, without"
            f" any, whether the best recipe reads it. It is the mean over the {over}."
        )
        frame = _map_frame(list(weights), classes.positions)
        yield panel("channels", "Where.", caption, plot_channels, classes, frame=frame)


def _averages(classes: Classes) -> Panel:
    waves, channel, _ = classes.waves()
    averages = classes.required_averages
    alike = list(averages.weights.values()).count(averages.weights[averages.channels[0]])
    why = "where the decoder rests most"
    if alike > 1:
        why = f"the first of {alike:,} channels that the decoder reads, which it does not rank"
    caption = f"At {channel}, {why}. After the baseline, and before any decoder's band-pass."
    frame = Frame(left=0.62, top=_LINE_INCHES * (len(waves) + 1.2))  # The legend has a line each.
    if len(waves) > plot_classes.MOST_NAMED:
        frame = Frame(right=0.72, top=0.1)
    elif len(waves) > len(plot_classes.OVERLAID):
        frame = replace(rows_frame(list(waves)), top=0.24)
    return panel("averages", "Class averages.", caption, plot_averages, classes, frame=frame)


def _confusion(classes: Classes, answers: Answers, result: Result) -> Panel:
    caption = "A row is a class, and darker is a larger share of it."
    frame = matrix_frame(classes.names)
    if len(classes.names) > plot_classes.MOST_NAMED:
        caption += " The table of classes gives their numbers, and names the mistakes."
    partitions = headline_partitions(result)
    if partitions and partitions.nested:
        caption += " The recipe is the first of those that the other subjects chose."
    elif result.recipes > 1 and not result.split.cross_validated:
        caption += " These are the best recipe's answers, and so optimistic."
    if ties := int(answers.cells[answers.cells[:, 1] < 0, 2].sum()):
        caption += f" {counted(ties, 'tie')} counted as wrong, and cannot be drawn."
    return panel("confusion", "Confusions.", caption, plot_confusion, classes, frame=frame)


def _evidence_panels(result: Result) -> Iterator[Panel]:
    if result.extreme and result.permutation and result.permutation.permutations > 2:
        caption = "The mean and SD of the best count under wrong labels, as permutations are added."
        yield panel("null-running", "The null settles.", caption, plot_running_null, result)
    if result.extreme and (result.surfaces or result.recipes > 1):
        caption = "The more recipes are searched, the better luck does. Similar ones help it less."
        yield panel("null-growth", "The price of searching.", caption, plot_null_growth, result)


def _bayes(result: Result) -> Iterator[Panel]:
    if bayes := result.bayes:
        caption = (
            f"From independent test samples, {bayes.correct:,} of {bayes.tests:,}. Values below"
            " 1 are evidence against chance. With all rates equally likely beforehand it is"
            f" {typeset_log10(bayes.log10_uniform)}."
        )
        frame = Frame(left=0.65)
        yield panel("bayes", "Bayes factor.", caption, plot_bayes, result, frame=frame)


def partition_panels(found: Partitions) -> Iterator[Panel]:
    each, plot = found.each, plot_partitions
    if found.which == "leave_one_out":
        frame = rows_frame([one.tests[0] for one in each])
        caption = "Each subject is tested after training on all the others."
        yield panel("partitions", "One subject left out.", caption, plot, found, frame=frame)
        return
    caption = f"{len(each):,} ways to divide {len(found.subjects)} subjects in two."
    yield panel("partitions", "Partitions.", caption, plot, found)
    if len(found.by_size) == 1:
        return
    caption = "The same partitions, by how many subjects gave the prototypes."
    yield panel(
        "partition-sizes", "Subjects in the prototypes.", caption, plot_partition_sizes, found
    )


def comparison_panel(analyses: Sequence[Result], title: str) -> Panel:
    names = [result.name for result in analyses]
    frame = rows_frame(names, least=min(1.1 + 0.25 * len(names), 2.6))
    if len(names) > plot_group.MOST_NAMED:
        frame = Frame(height=4)
    caption = "Dots are held-out rates, with 95% intervals. Significant means Holm's p ≤ 0.05."
    return panel("rates", title, caption, plot_subjects, analyses, frame=frame)


def prevalence_panel(group: Group) -> Panel:
    share = group.prevalence
    caption = (
        f"From {share.significant:,} of {share.subjects:,} subjects significant at"
        f" {share.alpha:g}, under a uniform prior."
    )
    frame = Frame(left=0.62)
    return panel("prevalence", "Prevalence.", caption, plot_prevalence, group, frame=frame)
