"""`brainrec.run`: from a config, recordings or trials to results and their report."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from brainrec.decoders import DecoderLike
from brainrec.pipeline.experiment import load_experiment
from brainrec.pipeline.results import Results
from brainrec.pipeline.run import Run
from brainrec.splits.split import Split


def run(
    config: Any,
    *,
    split: Split | None = None,
    decoder: DecoderLike | None = None,
    out: str | PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
) -> Results:
    """Analyse, make the controls, and write results, models, tables and a report.

    It is what ``brainrec run`` does, without printing. Several subjects give an analysis each, and
    a group.

    Parameters
    ----------
    config : path, list of paths, mapping, Trials or mne.Epochs
        A YAML config, or a mapping of its keys; recordings, as a file, folder or pattern or a list
        of them; or trials in memory.
    split : Split, default: the config's, or `cross_validated` unless a grid is given
        Of the trials in memory. They then make one analysis, whatever their subjects.
    decoder : Grid, Decoder, scikit-learn classifier, or a list of them, optional
        As in `analyze`; by default, what the config says. Its jobs are done anew in each run.
    out : path, default: results/NAME
    overrides : mapping, optional
        Values for a config's dotted keys, such as ``{"split.kind": "by_run"}``. With trials in
        memory, any key but those about reading.
    jobs : int, default: every core that the process may use
    scheduler : str, optional
        The address of a Dask scheduler to do the jobs on. It needs recordings.
    report : bool, default: True
        Whether to draw report.html.

    Returns
    -------
    Results
        ``.analysis()`` is the `Result`. Analyses that failed while others ran are in ``.failures``.
    """
    experiment = load_experiment(config, overrides, split=split, decoder=decoder)
    planned = Run(experiment, out=out, jobs=jobs)
    results, _ = planned.complete(scheduler=scheduler, draw=draw_report if report else None)
    return results


def draw_report(folder: Path) -> None:
    from brainrec.report.page import write_report

    write_report(folder)
