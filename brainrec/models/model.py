"""One fitted recipe that recognises new trials, and its file.

The file is NumPy's .npz with a JSON header. Nothing is pickled, so loading runs no code.
"""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from brainrec.analyses.analysis import searches_of, signatures_of, suited
from brainrec.analyses.analyze import check_same_split
from brainrec.analyses.result import Result, check_result
from brainrec.arrays import Bools, Floats, Ints
from brainrec.data.channels import electrode_kinds
from brainrec.data.groups import Groups
from brainrec.data.identity import Signatures, format_1_hashes
from brainrec.data.prepare import Preparer
from brainrec.data.stimuli import Features
from brainrec.data.trials import Trials
from brainrec.decoders import restore
from brainrec.decoders.decoder import Classifier
from brainrec.decoders.grid import Recipe
from brainrec.errors import BrainrecError, DataError, SettingError, check_type, listed
from brainrec.io.features import Files, read_features
from brainrec.models.layout import TrialFormat, portable_reading
from brainrec.records import write_atomically
from brainrec.splits.split import Fold, Split

FORMAT = 2
# What reading a file that is damaged, or is no model, can raise.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ArithmeticError,
    LookupError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """A fitted classifier that takes new recordings. `fit_model` and `load_model` make one.

    Attributes
    ----------
    classes : tuple of str
    recipe : Recipe
    layout : TrialFormat
        The channels, epoch and rate that it was learnt on.
    classifier : Classifier
        What the decoder learnt.
    sensors : tuple of str
        The channels or bipolar pairs that it is given.
    subject : str or None
        Whose trials it was learnt from, if one person's.
    signatures : Signatures
        By these it knows its training trials. A model of brainrec 0.1.0 has hashes instead.
    reading : mapping
        The options with which their recordings were read.
    """

    classes: tuple[str, ...]
    recipe: Recipe
    layout: TrialFormat
    classifier: Classifier
    sensors: tuple[str, ...]
    signatures: Signatures | Ints
    subject: str | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)

    @property
    def read_options(self) -> dict[str, Any]:
        """The keywords of `read_trials` that read new recordings as its own were read."""
        return {
            "labels": self._stimuli,
            "epoch_s": list(self.layout.epoch_s),
            **self.reading,
            "channels": list(self.layout.channels),
        }

    @property
    def _stimuli(self) -> list[str]:
        if "stretches" not in self.reading:
            return list(self.classes)
        return list(dict.fromkeys(name.rpartition("@")[0] for name in self.classes))

    def with_candidates(self, stimuli: Features | Mapping[Any, ArrayLike] | Files) -> Model:
        """The model that chooses among other stimuli, if it is one of `FromStimulus`.

        Parameters
        ----------
        stimuli : Features, mapping of label to array, or files
            With the features that it was trained on. Arrays must have the rate of those, and files
            are read as those were.

        Returns
        -------
        Model
        """
        options = self.classifier.feature_reading()
        if isinstance(stimuli, Mapping):
            stimuli = Features.of(stimuli, options["rate_hz"])
        elif not isinstance(stimuli, Features):
            stimuli = read_features(stimuli, **options)
        if len(classes := stimuli.classes(self.reading.get("stretches"))) < 2:
            raise SettingError(f"There is only the candidate {listed(classes)}. Give two or more.")
        # The labels that it was trained on are not those of the new recordings.
        reading = {name: value for name, value in self.reading.items() if name != "labels"}
        classifier = self.classifier.for_candidates(stimuli, classes)
        return replace(self, classes=classes, classifier=classifier, reading=reading)

    def conform(self, trials: Trials) -> Trials:
        """Channels are matched by name, a longer epoch is cut, and another rate is resampled."""
        return self.layout.conform(trials, self.recipe.highest_hz)

    def distances(
        self,
        trials: Trials,
        *,
        groups: Sequence[Ints] | None = None,
        memory_trials: float | None = None,
    ) -> Floats:
        """How far each trial is from each class. The least is the class recognised.

        Parameters
        ----------
        trials : Trials
            With the model's channels, and an epoch at least as long.
        groups : sequence of ndarray of int, optional
            Positions of trials to average first. There is then a row for each group.
        memory_trials : float, optional
            Have a whitened model follow drift over about so many rows, by Goodall's rule.

        Returns
        -------
        ndarray, shape (trial, class)
            Mean squares, or minus the scores of a decoder that has no prototypes.
        """
        classifier = self.classifier
        if memory_trials is not None:
            classifier = classifier.following_drift(memory_trials)
        preparer = Preparer(self.conform(trials), 1)
        groups = list(np.arange(len(trials))[:, None]) if groups is None else groups
        return -classifier.scores(Groups(preparer, groups, self.sensors))

    def has_learnt(self, trials: Trials) -> Bools:
        """Which trials it was fitted on, so that recognising them shows nothing."""
        conformed = self.conform(trials)
        if isinstance(self.signatures, Signatures):
            return self.signatures.knows(trials)
        return np.isin(format_1_hashes(conformed), self.signatures)


def fit_model(
    trials: Trials,
    split: Split,
    result: Result,
    *,
    fold: int = 0,
    all_trials: bool = False,
    reading: Mapping[str, Any] | None = None,
) -> Model:
    """Fit the best recipe of the decoder that had the highest held-out rate.

    The best of all may lead a large grid by chance, and do worse on new recordings.

    Parameters
    ----------
    trials, split
        As they were given to `analyze`.
    result : Result
        What it found.
    fold : int, default: 0
        Whose training trials to fit on, where the split has several folds.
    all_trials : bool, default: False
        Learn from the fold's test trials too, which suits new recordings better but is not what
        was scored. Under cross-validation every trial is learnt from anyway.
    reading : mapping, optional
        The options of `read_trials` that new recordings are to be read with.

    Returns
    -------
    Model
    """
    check_result(result)
    split = suited(trials, split, result.decoders)
    check_same_split(split, result)
    soundest = max(result.by_grid, key=lambda each: (each.held_out.rate, -each.recipes))
    own, labels = split.folds[fold], split.test_labels[split.fold_tests[fold]]
    (search,) = searches_of(trials, split.unadjusted(), result.decoder_of(soundest.best))
    decoder, trials = search.decoder, search.preparer.trials
    if split.chain:
        rows = _all_of_its_subjects(own, split, trials)
    else:
        rows = _with_tests(own, labels) if all_trials else list(own.train)
    classes = tuple(name for name, own in zip(split.classes, rows, strict=True) if len(own))
    rows = [own for own in rows if len(own)]
    train, every = decoder.groups(search.preparer, rows, own.others), np.concatenate(rows)
    referenced = electrode_kinds(trials.kinds)
    eeg = [c for c, kind in zip(trials.channels, trials.kinds, strict=True) if kind in referenced]
    return Model(
        classes=classes,
        recipe=soundest.best.recipe,
        layout=TrialFormat.of(train.axis, [trials.channels[k] for k in train.channels]),
        classifier=decoder.fit(train, classes),
        sensors=train.sensors,
        signatures=signatures_of(trials, every, decoder),
        subject=trials.only_subject(every),
        reading=portable_reading(reading or {}, eeg),
    )


def _all_of_its_subjects(fold: Fold, split: Split, trials: Trials) -> list[Ints]:
    """Each class's trials, with those that lay too near to the fold's test trials to train."""
    used = np.unique(split.used_trials)
    if trials.subjects is not None:
        subjects = trials.subjects[np.concatenate([*fold.train, *fold.tests])]
        used = used[np.isin(trials.subjects[used], subjects)]
    labels = trials.labels[used]
    return [used[labels == name] for name in split.classes]


def _with_tests(fold: Fold, labels: Ints) -> list[Ints]:
    """Each class's trials, on both sides."""
    rows = [[train] for train in fold.train]
    for label, test in zip(labels, fold.tests, strict=True):
        rows[label].append(test)
    return list(map(np.concatenate, rows))


def save_model(model: Model, path: str | PathLike[str]) -> None:
    """Save a model, whole or not at all.

    Parameters
    ----------
    model : Model
        From `fit_model`.
    path : path-like
        The file to write, by convention with the suffix .npz.
    """
    check_type("model", model, Model, "Give what fit_model(trials, split, result) returns.")
    write_atomically(Path(path), model_bytes(model))


def model_bytes(model: Model) -> bytes:
    """The file's content, which is the same for the same model."""
    header = {
        "format": FORMAT,
        "brainrec": version("brainrec"),
        "classes": model.classes,
        "subject": model.subject,
        "sensors": model.sensors,
        "recipe": asdict(model.recipe),
        "layout": asdict(model.layout),
        "reading": model.reading,
    }
    arrays = model.classifier.arrays()
    if arrays is None:
        raise SettingError(
            f"A model of {model.recipe} cannot be saved without pickling, which brainrec never"
            " does. Keep `model.classifier` yourself, or use a grid or Whitened()."
        )
    if isinstance(model.signatures, Signatures):
        arrays |= {f"signatures.{name}": value for name, value in vars(model.signatures).items()}
    else:
        arrays["fingerprints"] = model.signatures
    content = io.BytesIO()
    np.savez(content, allow_pickle=False, model=json.dumps(header), **arrays)
    return content.getvalue()


def load_model(path: str | PathLike[str]) -> Model:
    """Open a saved model, and check that it is sound.

    Parameters
    ----------
    path : path-like
        A model's file, or a results folder that holds just one.

    Returns
    -------
    Model
    """
    path = _model_in(Path(path))
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            header = json.loads(str(stored["model"]))
            if header["format"] not in (1, FORMAT):
                raise DataError(
                    f"{path} is a model in format {header['format']}, from brainrec"
                    f" {header['brainrec']}, and this version reads formats 1 and {FORMAT}. Use"
                    " that version, or make the model again."
                )
            return _checked(_model(header, stored))
    except _DAMAGE:
        raise DataError(
            f"{path} is not a brainrec model, or is damaged. Give a file from the models folder"
            " that `brainrec run` writes."
        ) from None


def _model_in(path: Path) -> Path:
    if not path.is_dir():
        return path
    found = sorted((path / "models" if (path / "models").is_dir() else path).glob("*.npz"))
    if len(found) != 1:
        holds = f"the models {listed(found)}" if found else "no model"
        raise DataError(f"{path} holds {holds}. Give one model's file.")
    return found[0]


def _model(header: Mapping[str, Any], stored: Mapping[str, Any]) -> Model:
    layout = dict(header["layout"])
    layout |= {name: tuple(layout[name]) for name in ("channels", "epoch_s")}
    if "fingerprints" in stored:
        signatures = stored["fingerprints"].astype(np.int64, casting="equiv")
    else:
        saved = {field.name: stored[f"signatures.{field.name}"] for field in fields(Signatures)}
        signatures = Signatures.stored(saved)
    classes, recipe = tuple(header["classes"]), Recipe(**header["recipe"])
    named = recipe.sensors_among(layout["channels"])
    sensors = tuple(header.get("sensors", named))
    return Model(
        classes=classes,
        subject=header["subject"],
        recipe=recipe,
        layout=TrialFormat(**layout),
        reading=header["reading"],
        classifier=restore(stored, classes, recipe, sensors),
        sensors=sensors,
        signatures=signatures,
    )


def _checked(model: Model) -> Model:
    """Raises ValueError unless the arrays are finite, and fit each other and the header."""
    layout, arrays = model.layout, model.classifier.arrays() or {}
    compared, (classes, _, samples) = arrays["compared"], arrays["prototypes"].shape
    sound = (
        all(np.isfinite(array).all() for array in arrays.values())
        and len(set(model.classes)) == len(model.classes) == classes >= 2
        and compared.dtype == bool
        and compared.shape == (classes, samples)
        and compared.any(axis=1).all()
    )
    if not sound:
        raise ValueError("the arrays do not fit the header")
    # Recognising one trial puts every array to use, which shows whether their shapes agree.
    if not 0 < layout.native_length <= (samples + 1) * layout.factor:
        raise ValueError("the epoch does not fit the prototypes")
    noise = np.random.default_rng(0).normal(
        0, 1e-5, (1, len(layout.channels), layout.native_length)
    )
    try:
        trial = layout.native_trials(noise)
        with np.errstate(all="ignore"):
            distances = model.distances(trial)
    except BrainrecError as error:
        raise ValueError(error) from None
    if not np.isfinite(distances).all():
        raise ValueError("the distances are not finite")
    return model
