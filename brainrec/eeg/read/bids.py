"""EEG-BIDS: what a file's name says, and the tables that apply to it."""

import re
from dataclasses import replace
from pathlib import Path

from brainrec.eeg.channels import standard_name
from brainrec.eeg.read.source import Source
from brainrec.eeg.read.tables import heading_key, read_table

_KINDS = {"heog": "eog", "veog": "eog", "trig": "stim"}


def entities(path: Path) -> dict[str, str]:
    return dict(re.findall(r"(?:^|_)([a-z]+)-([A-Za-z0-9+]+)(?=_)", path.name))


def identity(path: Path) -> dict[str, str]:
    """The subject, the task as condition, and the session and run as run."""
    named = entities(path)
    if not path.name.startswith("sub-") or "sub" not in named:
        return {}
    run = "_".join(f"{key}-{named[key]}" for key in ("ses", "acq", "run") if key in named)
    found = {"subject": named["sub"], "condition": named.get("task", ""), "run": run}
    return {key: value for key, value in found.items() if value}


def sidecar(path: Path, suffix: str) -> Path | None:
    """The nearest table, up to the dataset's root, whose entities the recording shares."""
    own = entities(path)
    if not identity(path):
        return None
    for folder in path.absolute().parents[:4]:
        tables = [t for t in folder.glob(f"*_{suffix}.tsv") if not t.name.startswith(".")]
        if fitting := [t for t in tables if entities(t) and entities(t).items() <= own.items()]:
            return max(fitting, key=lambda table: len(entities(table)))
        if not (folder.name == "eeg" or folder.name.startswith(("sub-", "ses-"))):
            break
    return None


def with_channel_table(source: Source, path: Path, *, encoding: str) -> Source:
    """Types and bad channels from channels.tsv, and units where the recording has none."""
    table = read_table(
        path,
        encoding=encoding,
        is_heading=lambda cells: "name" in map(heading_key, cells),
        needs="a 'name' column",
    )
    keys = [heading_key(heading) for heading in table.heading]
    rows = [dict(zip(keys, cells, strict=True)) for _, cells in table.rows]
    by_name = {standard_name(row["name"]): row for row in rows}
    channels = []
    for channel in source.channels:
        row = by_name.get(standard_name(channel.name), {})
        kind, unit = row.get("type", "").casefold(), row.get("units", "")
        # Converters call every channel EEG, so that type does not overrule a telling name.
        channels.append(
            replace(
                channel,
                kind=channel.kind if kind in ("", "n/a", "eeg") else _KINDS.get(kind, kind),
                unit=channel.unit or unit.replace("n/a", ""),
                bad=channel.bad or row.get("status", "").casefold() == "bad",
            )
        )
    return replace(source, channels=tuple(channels), files=(*source.files, path))
