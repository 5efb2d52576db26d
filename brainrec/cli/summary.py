"""A run's results, to be read at a glance."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from brainrec.cli.terminal import console, plain
from brainrec.search.grid import WHITENED
from brainrec.stats.permutation import LEVEL
from brainrec.study.running.run import Published
from brainrec.study.saving.tables import by_halves, failed_controls
from brainrec.wording import fixed_percent, from_log10, interval, p_text

ALARM = "bold red"
LOG_WIDTH = 160

Entry = Mapping[str, Any]
Row = tuple[str, str]


def print_summary(published: Published) -> None:
    results, out = published.results, console()
    if not out.is_terminal:
        out.width = LOG_WIDTH
    entries = results.content["analyses"]
    if len(entries) == 1:
        (entry,) = entries
        verdict = Text("only an example", "dim") if by_halves(entry) else _verdict(entry)
        _print_section(out, _title(entry), verdict, list(_details(entry)))
    else:
        _print_comparison(out, entries)
    for entry in entries:
        for section in _follow_up_sections(entry):
            _print_section(out, *section)
    for group in results.content["groups"]:
        _print_section(out, f"Group: {group['name']}", Text(), list(_group_rows(group)))
    out.print()
    for line, style in _closing_lines(published):
        out.print(Text(plain(line), style), soft_wrap=True)


def _print_section(out: Console, title: str, verdict: Text, rows: Sequence[Row]) -> None:
    out.print(Text.assemble("\n", (plain(title), "bold"), "  ", verdict), soft_wrap=True)
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True, style="dim")
    table.add_column(overflow="fold")
    for label, text in rows:
        table.add_row(Text(plain(label)), Text(plain(text)))
    _print_table(out, table)


def _print_table(out: Console, table: Table) -> None:
    if out.is_terminal:
        out.print(Padding(table, (0, 0, 0, 2), expand=False))
        return
    # A log gets no trailing spaces.
    for line in out.render_lines(table, pad=False):
        out.print(f"  {''.join(part.text for part in line)}".rstrip(), soft_wrap=True)


def _verdict(entry: Entry) -> Text:
    test, doubts = entry["permutation"], _doubts(entry)
    if not test:
        verdict = Text("not tested against luck (permutations: 0)", "yellow")
    elif test["p_value"] <= LEVEL:
        verdict = Text(
            f"above chance, p = {p_text(test['p_value'])}", "" if doubts else "bold green"
        )
    else:
        verdict = Text(f"not significant, p = {p_text(test['p_value'])}", "yellow")
    return Text.assemble(verdict, (f"  {doubts}", ALARM) if doubts else "")


def _doubts(entry: Entry) -> str:
    doubts = ["CONFOUNDED"] if entry["confounded"] else []
    if failed := failed_controls(entry):
        doubts.append(f"FAILED CONTROL: {', '.join(each['name'] for each in failed)}")
    return plain("; ".join(doubts))


def _details(entry: Entry) -> Iterator[Row]:
    best, test = entry["best"], entry["permutation"]
    if entry["confounded"]:
        yield "Confounded", entry["confounded"]
    held_out = entry["held_out"]
    remark = f"(95% interval {interval(held_out['low'], held_out['high'])})"
    yield "Held-out rate", _against_chance(held_out["rate"], entry["chance"], remark)
    luck = f"; luck alone averages {test['mean']:.1f}" if test else ""
    count = f"{best['correct']} of {entry['tests']} test samples"
    rate = fixed_percent(best["rate"], entry["chance"])
    yield "Best rate", f"{rate}, {count}, of {_recipes(entry['recipes'])}{luck}"
    yield "Best recipe", _recipe(best) + (f" ({best['tied']:,} tied)" if best["tied"] > 1 else "")
    if len(entry["by_grid"]) > 1:
        yield from _grid_rows(entry)
    if test:
        yield "p", _p_in_full(entry)
        yield "Tested", test["hypothesis"]
    if entry["settings"]["confirm"]:
        yield "Frozen", f"The recipe was chosen in {entry['settings']['confirm']['results']}."
    for control in entry.get("controls", ()):
        yield "FAILED control" if control["failed"] else "Control", _control(control)
    split = entry["split"]["kind"].replace("_", " ")
    data = f"{entry['trials']:,} trials of {entry['classes']:,} classes at {entry['rate_hz']:g} Hz"
    yield "Data", f"{data}; split {split}, seed {entry['seed']}"
    yield from (("Note", notice) for notice in entry["notices"])


def _grid_rows(entry: Entry) -> Iterator[Row]:
    pairs = zip(entry["grids"], entry["by_grid"], strict=True)
    for number, (grid, outcome) in enumerate(pairs, start=1):
        method = "whitened" if grid["sensors"] == [WHITENED] else _recipes(outcome["recipes"])
        rates = f"held-out {fixed_percent(outcome['held_out']['rate'])}"
        rates += f", best {fixed_percent(outcome['best']['rate'])}"
        yield f"Grid {number}", f"{method}: {rates} ({_recipe(outcome['best'])})"


def _p_in_full(entry: Entry) -> str:
    test, bound = entry["permutation"], entry["bound"]
    count = f"{'all ' * test['exhaustive']}{test['permutations']:,} relabellings"
    text = f"{p_text(test['p_value'])}, covering the whole search, from {count}"
    if bound and bound["log10_p"] is not None and 10 ** bound["log10_p"] < test["smallest_p"]:
        text += f"; proven to be at most {from_log10(bound['log10_p'], up=True)}"
    return text


def _control(control: Entry) -> str:
    return f"{control['name'].replace('_', ' ').capitalize()}. {control['finding']}"


def _print_comparison(out: Console, entries: Sequence[Entry]) -> None:
    out.print(Text(f"\n{len(entries)} analyses", "bold"))
    table = Table(box=None, pad_edge=False, header_style="dim")
    for header in ("analysis", "held-out", "best", "chance", "p", "p (Holm)", "best sensor"):
        table.add_column(header, overflow="fold", no_wrap=header not in ("analysis", "best sensor"))
    for entry in entries:
        test, doubts = entry["permutation"], _doubts(entry)
        rate, chance = entry["held_out"]["rate"], entry["chance"]
        rates = [fixed_percent(each, chance) for each in (rate, entry["best"]["rate"])]
        rates.append(fixed_percent(chance, rate))
        p_values = [p_text(test[key]) if test else "-" for key in ("p_value", "p_holm")]
        name = Text.assemble(plain(_title(entry)), (f"  {doubts}", ALARM) if doubts else "")
        table.add_row(name, *rates, *p_values, Text(plain(entry["best"]["sensor"])))
    _print_table(out, table)
    _print_section(out, "About them", Text(), list(_shared_rows(entries)))


def _shared_rows(entries: Sequence[Entry]) -> Iterator[Row]:
    """Each statement once, with the analyses that it holds for."""
    holders: dict[Row, list[str]] = {}
    for entry in entries:
        rows = [("Tested", entry["permutation"]["hypothesis"])] if entry["permutation"] else []
        rows += [("Confounded", entry["confounded"])] if entry["confounded"] else []
        rows += [("FAILED control", _control(control)) for control in failed_controls(entry)]
        for row in rows:
            holders.setdefault(row, []).append(entry["name"])
    for (label, text), names in holders.items():
        yield label, text if len(names) == len(entries) else f"[{'; '.join(names)}] {text}"
    yield "p (Holm)", "Corrected for the number of analyses. Use it for one picked from the table."
    if notices := sum(len(entry["notices"]) for entry in entries):
        yield "Notes", f"{notices:,} more, in the report and in results.json."


def _follow_up_sections(entry: Entry) -> Iterator[tuple[str, Text, list[Row]]]:
    if found := entry["partitions"]:
        title = f"{entry['name']}: {len(found['each']):,} partitions together"
        doubts = {"confounded": found["confounded"], "controls": entry.get("controls", ())}
        yield title, _verdict({"permutation": found, **doubts}), list(_partition_rows(found))
    if refined := entry["refinement"]:
        best, title = refined["best"], f"{entry['name']}: refined"
        count = f"{best['correct']} of {entry['tests']}, from {refined['coarse']['correct']}"
        rate = fixed_percent(best["rate"])
        rows = [
            ("Best rate", f"{rate}, {count}; {_recipes(refined['recipes'])} more"),
            ("Best recipe", _recipe(best)),
            ("Note", refined["note"]),
        ]
        yield title, Text("exploratory", "yellow"), rows


def _partition_rows(found: Entry) -> Iterator[Row]:
    mean, best = found["mean_held_out_rate"], found["best"]
    yield "Held-out rate", _against_chance(mean, found["chance"], "on average")
    yield "Significant", f"{found['significant']:,} of them, after correcting for their number"
    tested = f"{fixed_percent(best['rate'])} on {', '.join(best['tests'])}"
    yield "Best", f"{tested}, corrected p = {p_text(best['corrected_p'])}. {found['best_note']}"
    if found["p_holm"] > found["p_value"]:
        yield "p (Holm)", f"{p_text(found['p_holm'])}, corrected for the number of analyses"
    yield "Tested", found["hypothesis"]
    yield from (("Note", notice) for notice in found["notices"])


def _title(entry: Entry) -> str:
    return entry["name"] + " (one partition)" * bool(entry["partitions"])


def _group_rows(group: Entry) -> Iterator[Row]:
    yield "Held-out rate", _against_chance(group["mean_rate"], group["mean_chance"], "on average")
    if test := group["mean_test"]:
        yield (
            "Mean test",
            f"standardized t = {test['standardized_t']:.2f}, p = {p_text(test['p_value'])}",
        )
    share = group["prevalence"]
    significant = f"{share['significant']} of {share['subjects']} subjects significant"
    within = f"95% interval {interval(share['low'], share['high'])}"
    estimate = fixed_percent(share["estimate"])
    yield "Prevalence", f"{significant}; {estimate} of the population ({within})"
    for key, label in (("confounded", "CONFOUNDED"), ("missing", "MISSING")):
        if group[key]:
            yield label, "; ".join(group[key])


def _closing_lines(published: Published) -> Iterator[tuple[str, str]]:
    results = published.results
    for failure in results.failures:
        yield f"FAILED {failure['name']}: {failure['error']}", ALARM
    for notice in results.content["notices"]:
        yield notice, ALARM
    if (others := len(results.tried) - len(results.names)) > 0:
        yield f"Other searches tried here, which no p above covers: {others} (tables/tried.csv)", ""
    if published.earlier:
        yield f"Earlier results moved to {published.earlier}", ""
    report = results.folder / "report.html"
    yield (f"Report: {report}" if report.exists() else f"Results: {results.folder}"), "bold"


def _recipe(recipe: Entry) -> str:
    parts = [recipe["sensor"]]
    if recipe["max_sd"] is not None:
        parts.append(f"censored at {recipe['max_sd']:g} SD")
    if recipe["sines"] is not None:
        parts.append(f"{recipe['sines']} sine waves")
    else:
        parts.append(f"{recipe['low_hz']:g} to {recipe['low_hz'] + recipe['width_hz']:g} Hz")
    if recipe["lag_s"] is not None:
        parts.append(f"{recipe['word_fraction']:g} of each word, {recipe['lag_s'] * 1e3:g} ms late")
    else:
        parts.append(f"{recipe['start_s'] * 1e3:g} to {recipe['end_s'] * 1e3:g} ms")
    return ", ".join(parts)


def _recipes(count: int) -> str:
    return f"{count:,} recipe{'s' * (count != 1)}"


def _against_chance(rate: float, chance: float, remark: str) -> str:
    return f"{fixed_percent(rate, chance)} {remark}; chance is {fixed_percent(chance, rate)}"
