"""A methods paragraph, written from what ran."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from brainrec.analyses.result import Result
from brainrec.analyses.result_parts import Partitions
from brainrec.data.quality import INTRACRANIAL, MEG
from brainrec.data.stretches import OPENING_S
from brainrec.pipeline.results import Results
from brainrec.report.headline import headline_partitions
from brainrec.report.maps import map_methods
from brainrec.report.summary import beside_name
from brainrec.wording import counted, joined, spaced, span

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


def references(paragraphs: Sequence[str]) -> list[str]:
    return [full for cited, full in REFERENCES.items() if any(cited in p for p in paragraphs)]


def methods(members: Sequence[Result], results: Results) -> str:
    """For one analysis of a run, or for the subjects of a group, who share their settings."""
    signal = _signal(members[0])
    opening = f"Simulated {signal}" if results.run.simulated else signal[0].upper() + signal[1:]
    opening += f" was analysed with brainrec {results.run.versions['brainrec']}"
    if _has_prototypes(members[0]):
        opening += ", by the prototype method of Suppes (Suppes et al., 1998; Suppes, 2003)"
    if len(members) > 1:
        opening += f", separately for each of {len(members):,} subjects"
    data = chain(_data(members), _exclusions(members))
    parts = data, design(members), _decoders(members), _tests(members)
    sentences = [f"{opening}.", *chain(*parts), *_follow_ups(members, results)]
    if beside := [each.beside for each in members if each.beside]:
        sentences.append(
            f"For comparison only, {beside_name(beside[0])} was run on the same trials."
        )
        sentences += chain(design(beside), _decoders(beside), _tests(beside))
    return " ".join(sentences)


def _signal(result: Result) -> str:
    averages = result.drawing.averages
    kinds = set(averages.kinds if averages else [result.drawing.trial.kind])
    if kinds.issubset(MEG):
        return "MEG"
    if kinds.issubset(INTRACRANIAL):
        return "intracranial EEG"
    return "EEG" if kinds.isdisjoint(MEG) else "M/EEG"


def _has_prototypes(result: Result) -> bool:
    return bool(result.fits) or any(result.grids)


def _range(values: Iterable[float]) -> str:
    """One number, or the range over the subjects."""
    ordered = sorted(values)
    low, high = (f"{round(value, 3):,.10g}" for value in (ordered[0], ordered[-1]))
    return low if low == high else f"{low} to {high}"


def _data(members: Sequence[Result]) -> Iterator[str]:
    # How files were read is in the config alone. Trials that were given as arrays have none.
    reading = (members[0].settings or {}).get("data") or {}
    start_s, end_s = reading.get("epoch_s") or members[0].epoch_s
    epoch_ms = span(round(1000 * start_s, 1), round(1000 * end_s, 1))
    yield (
        f"Epochs from {epoch_ms} ms relative to onset were taken from"
        f" recordings sampled at {_range(each.native_rate_hz for each in members)} Hz."
    )
    if members[0].split.of_stretches:
        yield (
            f"The trials analysed were consecutive stretches of {members[0].epoch_s[1]:g} s, each"
            f" a class of its own. None began within {OPENING_S:g} s of a stimulus's onset."
        )
    if delay_s := reading.get("trigger_delay_s"):
        yield f"Onsets were shifted by {1000 * delay_s:g} ms from their markers."
    in_volts = _signal(members[0]) != "MEG"
    if in_volts and (reference := reading.get("reference")):
        names = [reference] if isinstance(reference, str) else reference
        to = "their average" if names == ["average"] else joined(names)
        yield f"Channels were re-referenced to {to}."
    if in_volts and (reject_volts := reading.get("reject_volts")):
        yield f"Trials over {1e6 * reject_volts:g} µV peak to peak were rejected."
    baseline = f"Each trial's mean {'before onset ' if start_s < 0 else ''}was subtracted"
    if any(each.rate_hz != each.native_rate_hz for each in members):
        rate = _range(each.rate_hz for each in members)
        baseline += f", and trials were decimated to {rate} Hz with a zero-phase anti-alias filter"
    yield f"{baseline}."


def _exclusions(members: Sequence[Result]) -> Iterator[str]:
    """The trials and channels that were left out automatically."""
    counts = Counter[str]()
    for row in chain.from_iterable(each.account for each in members):
        counts[row.fate] += row.trials
    found = counts.total()
    del counts["kept"]
    if dropped := +counts:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in dropped.most_common())
        yield f"In reading, {dropped.total():,} of {found:,} trials were left out ({reasons})."
    for each in members:
        whose = f" for {each.subject or each.name}" if len(members) > 1 else ""
        channels, trials = each.split.exclusions.channels, each.split.exclusions.trials
        if channels:
            faults = joined([f"{name} ({fault})" for name, fault in channels.items()])
            yield f"Ruined channels were left out{whose}: {faults}."
        if trials:
            faults = ", ".join(f"{count:,} {fault}" for fault, count in trials.items())
            lost = sum(trials.values())
            yield f"Screening left out {lost:,} of {each.trials:,} trials{whose} ({faults})."


def design(members: Sequence[Result]) -> Iterator[str]:
    """How the trials were divided, and what was done about their order."""
    splits = [each.split for each in members]
    if partitions := headline_partitions(members[0]):
        yield from _partitions(partitions, members[0])
    else:
        yield from _folds(members) if splits[0].cross_validated else _two_sides(members)
    yield from dict.fromkeys(sentence for each in splits for sentence in each.adjustments)
    if left_out := sorted({name for each in splits for name in each.left_out}):
        yield f"Too few trials remained for the classes {joined(left_out)}, which were left out."
    if not all(each.order_checked for each in splits):
        yield (
            "The order of presentation could not be checked for confounds, and any stored average"
            " is counted here as one trial."
        )
    if cause := next((each.confounded for each in members if each.confounded), None):
        yield f"The design is confounded, and was analysed regardless: {cause}"


def _partitions(found: Partitions, result: Result) -> Iterator[str]:
    subjects, number = len(found.subjects), len(found.each)
    if found.which == "leave_one_out":
        yield (
            f"One of the {subjects:,} subjects was left out at a time, and tested after training on"
            " all the others."
        )
    else:
        ways = (
            f"all {number:,} ways" if found.which == "all" else f"{number:,} ways drawn at random"
        )
        yield f"The {subjects:,} subjects were divided in {ways} into training and test sets."
    if found.pooled:
        yield "Test subjects were pooled."
    yield (
        f"Each partition had {_range(one.test_samples for one in found.each)} test samples of"
        f" {result.classes:,} classes (seed {result.seed}), and the rate is the partitions' mean."
    )


def _folds(members: Sequence[Result]) -> Iterator[str]:
    ways = Counter(each.split.method for each in members)
    for method, count in ways.items():
        yield method if len(ways) == 1 else f"For {counted(count, 'subject')}: {method}"
    yield (
        f"The rate is the mean of the {_range(each.classes for each in members)} classes' rates"
        f" over {_range(each.tests for each in members)} test trials (seed {members[0].seed})."
    )


def _two_sides(members: Sequence[Result]) -> Iterator[str]:
    first, splits = members[0], [each.split for each in members]
    split, prototypes = first.split, _has_prototypes(first)
    trained, tested = (f"; from {joined(side, 30)}" if side else "" for side in split.sides)

    def sized(sizes: Iterable[tuple[int, int]]) -> str:
        size = _range(chain(*sizes))
        if size == "1":
            return "1 trial each"
        return f"averages of {size} trials" if prototypes else f"{size} trials each"

    yield (
        f"{_SPLITS.get(split.kind, 'Trials were divided')} (seed {first.seed}) into"
        f" {'a prototype' if prototypes else 'training trials'} for each of"
        f" {_range(each.classes for each in members)} classes"
        f" ({sized(each.trials_per_prototype for each in splits)}{trained})"
        f" and {_range(each.tests for each in members)} test samples"
        f" ({sized(each.trials_per_test for each in splits)}{tested}), with no trial in both."
    )
    if split.pooled:
        yield "Test subjects were pooled."
    if split.folds > 1:
        fold = "subject" if split.kind in _SPLITS else "fold"
        yield f"Each {fold} had a separate classifier, and all test samples were counted together."


def _decoders(members: Sequence[Result]) -> Iterator[str]:
    first = members[0]
    described = [[outcome.methods for outcome in each.by_grid] for each in members]
    if any(own != described[0] for own in described):
        yield f"The decoder's details differed between subjects; these are {first.name}'s."
    if len(first.by_grid) == 1:
        yield from first.by_grid[0].methods
    else:
        shared = [s for s in described[0][0] if all(s in own for own in described[0])]
        yield from shared
        yield f"{len(first.by_grid)} decoders were searched as one."
        for number, own in enumerate(described[0], start=1):
            yield " ".join([f"({number})", *(s for s in own if s not in shared)])
    if any(each.recipes > 1 for each in members):
        yield f"The search covered {_range(each.recipes for each in members)} recipes."
        if first.split.cross_validated:
            yield "Each fold chose its recipe within its own training trials."
        elif (partitions := headline_partitions(first)) and partitions.nested:
            yield "Each subject's recipe was chosen by cross-validation over the other subjects."
        else:
            yield (
                "The held-out rate was estimated by repeated cross-validation, in which the recipe"
                " was chosen on some test samples and scored on the others."
            )
    elif (first.settings or {}).get("confirm"):
        yield "The one recipe was frozen from an earlier analysis."


def _tests(members: Sequence[Result]) -> Iterator[str]:
    if partitions := headline_partitions(members[0]):
        yield from _partitions_test(partitions)
        return
    tests = [each.permutation for each in members if each.permutation]
    if not tests:
        yield "No permutation test was run."
        return
    count = _range(test.permutations for test in tests)
    if all(test.exhaustive for test in tests):
        drawn = f"all {count} possible relabellings"
    else:
        drawn = f"{count} relabellings (Phipson & Smyth, 2010)"
    if tests[0].statistic == "margin":
        yield f"The p-value came from a forward chain of the folds, with {drawn}."
    elif any(each.recipes > 1 for each in members):
        yield (
            f"The best count was compared with those of {drawn}, each scored by the best of all"
            " recipes, which corrects p for the search."
        )
    else:
        yield f"The count was compared with those of {drawn}."
    yield from dict.fromkeys(test.hypothesis for test in tests)
    if tests[0].statistic == "margin" and any(each.chance != 1 / each.classes for each in members):
        yield "Chance was taken as the rate expected under those relabellings."


def _partitions_test(found: Partitions) -> Iterator[str]:
    yield found.hypothesis
    if test := found.permutation:
        every = "all " if test.exhaustive else ""
        yield f"That took {every}{counted(test.permutations, 'relabelling')}."
    yield "Each partition's own p was adjusted for their number (Holm, 1979)."


def _controlled_partitions(result: Result) -> Iterator[str]:
    """For each control that was made on only some of the partitions that are the result."""
    if not (found := headline_partitions(result)):
        return
    for control in result.controls:
        if control.probe and (made := control.probe.partitions) < len(found.each):
            some = f"{made:,} of the partitions" if made else "one partition, half against half"
            yield f"The control “{spaced(control.name)}” was made on {some}."


def _follow_ups(members: Sequence[Result], results: Results) -> Iterator[str]:
    first = members[0]
    if ran := dict.fromkeys(c.name for each in members for c in each.controls if c.ran):
        controls = "; ".join(_CONTROLS.get(name, spaced(name)) for name in ran)
        yield f"As controls, corrected for their number, the method was applied to: {controls}."
        yield from _controlled_partitions(first)
    if features := first.features:
        others = ", and without each feature in turn" if features.without else ""
        yield f"The analysis was repeated with the stimuli's lengths and word onsets alone{others}."
    if any(each.bayes and not each.partitions_are_headline for each in members):
        count = "one recipe's count on test samples that had not chosen it"
        if first.split.cross_validated:
            count = "the forward chain's count of independent test trials"
        yield f"Bayes factors over a range of prior widths (Dobyns, 1992) came from {count}."
    if first.partitions and not first.partitions_are_headline:
        yield "Other partitions of the subjects were analysed as well."
        yield from chain(_partitions(first.partitions, first), _partitions_test(first.partitions))
    yield from map_methods(first)
    if first.refinement:
        yield "A finer grid around the best recipes was explored; p is that of the coarse grid."
    tested = sum(bool(each.permutation) for each in results.outlines)
    if first.permutation and tested > 1:
        yield f"The p-values of the run's {tested:,} analyses were adjusted together (Holm, 1979)."
    for group in (group for group in results.groups if first.name in group.analyses):
        if test := group.permutation:
            yield test.hypothesis
        elif group.mean_test:
            yield "Held-out rates were compared with chance by the standardized t (Weir, 1960)."
        if not any(each.confounded or each.failed_controls for each in members):
            yield "The effect's prevalence was estimated under a uniform prior (Ince et al., 2021)."
