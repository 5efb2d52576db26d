"""All that is kept of one analysis: its entry in results.json, its arrays and its models."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from brainrec.eeg.split import Split
from brainrec.eeg.trials import Trials
from brainrec.study.checks.review import review
from brainrec.study.models.file import model_bytes
from brainrec.study.models.model import fit_model, scalp_patterns
from brainrec.study.result import Result
from brainrec.study.running.follow_ups import follow_up
from brainrec.study.running.task import Task
from brainrec.study.saving.drawing import drawing
from brainrec.study.saving.serialise import to_json


@dataclass(frozen=True, eq=False)
class Finding:
    """`models` are files' contents, by their subject or else by "". `seconds` is the last job's."""

    entry: dict[str, Any]
    arrays: dict[str, Any]
    models: dict[str, bytes]
    seconds: float = 0.0

    def packed(self, seconds: float) -> dict[str, Any]:
        """As arrays, for the store."""
        head = {"entry": self.entry, "subjects": list(self.models), "seconds": seconds}
        contents = {"head": json.dumps(head).encode()}
        contents |= {f"model {n}": model for n, model in enumerate(self.models.values())}
        return self.arrays | {key: np.frombuffer(v, np.uint8) for key, v in contents.items()}

    @classmethod
    def unpacked(cls, arrays: dict[str, Any]) -> Self:
        head = json.loads(arrays.pop("head").tobytes())
        models = {who: arrays.pop(f"model {n}").tobytes() for n, who in enumerate(head["subjects"])}
        return cls(head["entry"], arrays, models, head["seconds"])


def conclude(task: Task, trials: Trials, split: Split, result: Result, threads: int) -> Finding:
    settings, arrays = task.settings, dict[str, Any]()
    reviewed = review(
        trials,
        split,
        task.grids,
        result,
        resplit=partial(task.split, trials),
        settings=settings.review,
        permutations=settings.permutations,
        seed=settings.seed,
        rate_hz=trials.rate_hz,
        jobs=threads,
    )
    about = {
        "confusion": result.confusion,
        "channels": trials.channels,
        "native_rate_hz": task.source.description.rate_hz,
        "epoch_s": trials.epoch_s,
        "trials": len(trials),
        "account": trials.account,
        "patterns": scalp_patterns(trials, split, result),
        "drawing": drawing(trials, split, result),
    }
    entry: dict[str, Any] = {}
    notices: list[str] = []
    for part in (result, reviewed, follow_up(trials, split, result, settings, threads), about):
        entry |= to_json(part, arrays)
        notices += entry.pop("notices", [])
    entry["notices"] = list(dict.fromkeys(notices))
    return Finding(entry, arrays, _models(task, trials, split, result))


def _models(task: Task, trials: Trials, split: Split, result: Result) -> dict[str, bytes]:
    if task.settings.model == "none":
        return {}
    options = {"all_trials": task.settings.model == "all_trials", "reading": task.source.options}
    folds = range(len(split.folds))
    models = [fit_model(trials, split, result, fold=fold, **options) for fold in folds]  # type: ignore[arg-type]
    return {(m.subject or "") if len(models) > 1 else "": model_bytes(m) for m in models}
