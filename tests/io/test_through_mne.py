import eeglabio.raw
import mne
import numpy as np
import pandas as pd
import pybv
import pytest
from scipy.io import savemat

from brainrec import Trials
from brainrec.errors import BrainrecError, DataError
from brainrec.io import input_files, read_trials
from tests.io import known
from tests.io.known import (
    CHANNELS,
    CLASSES,
    CODES,
    EPOCH_S,
    LABELS,
    ONSETS,
    RATE,
    assert_same,
)

pytestmark = pytest.mark.usefixtures("quiet_mne")


def brainvision(folder):
    codes = {name: code for code, name in CODES.items()}
    events = np.array([ONSETS, [codes[label] for label in LABELS]]).T
    pybv.write_brainvision(
        data=known.MICROVOLTS * 1e-6,
        sfreq=RATE,
        ch_names=CHANNELS,
        fname_base="study",
        folder_out=folder,
        events=events,
    )
    return folder / "study.vhdr"


def epochs(**options):
    raw = known.raw(first_samp=500)
    events, names = mne.events_from_annotations(raw)
    return mne.Epochs(raw, events, names, tmin=-0.1, tmax=0.79, baseline=None, **options)


@pytest.mark.parametrize(
    "spelling", [int, str, "S{:3d}".format, "S{}".format, "Stimulus/S{:3d}".format]
)
def test_brainvision_markers_however_they_are_asked_for(tmp_path, spelling):
    labels = {spelling(code): name for code, name in CODES.items()}
    assert_same(read_trials(brainvision(tmp_path), epoch_s=EPOCH_S, labels=labels))


def test_a_recording_s_companions_are_among_its_inputs(tmp_path):
    assert {path.suffix for path in input_files(brainvision(tmp_path))} == {
        ".vhdr",
        ".vmrk",
        ".eeg",
    }


@pytest.mark.parametrize(
    "damage", [lambda c: c[: len(c) // 2], lambda c: c[:-3], lambda c: c + b"\r"]
)
def test_damaged_brainvision_samples_are_refused(tmp_path, damage):
    header, samples = brainvision(tmp_path), tmp_path / "study.eeg"
    samples.write_bytes(damage(samples.read_bytes()))
    with pytest.raises(DataError, match="truncated or damaged"):
        read_trials(header, epoch_s=EPOCH_S)


@pytest.mark.parametrize("dated", [None, 1_500_000_000])
def test_fif_counts_from_its_first_sample(tmp_path, dated):
    known.raw(first_samp=1000).set_meas_date(dated).save(path := tmp_path / "study_raw.fif")
    assert_same(read_trials(path, epoch_s=EPOCH_S))
    assert_same(read_trials(path, epoch_s=EPOCH_S, events=known.events_table(tmp_path / "e.tsv")))


@pytest.mark.parametrize(
    "damage", [lambda c: c[: len(c) // 2], lambda c: c[:100], lambda c: c.replace(b"\n", b"\r\n")]
)
def test_damaged_fif_is_refused(tmp_path, damage):
    known.raw(annotated=False).save(path := tmp_path / "study_raw.fif")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DataError, match="damaged"):
        read_trials(path, epoch_s=EPOCH_S)


def test_a_byte_too_many_among_fif_samples_is_refused(tmp_path):
    known.raw().save(path := tmp_path / "study_raw.fif")
    content = path.read_bytes()
    for at in range(len(content) // 2, len(content) - 500, 3001):
        path.write_bytes(content[:at] + b"\r" + content[at:])
        with pytest.raises(DataError, match="damaged"):
            read_trials(path, epoch_s=EPOCH_S)


def test_compressed_fif_is_read(tmp_path):
    known.raw().save(path := tmp_path / "study_raw.fif.gz")
    assert_same(read_trials(path, epoch_s=EPOCH_S))


def test_an_eeglab_epoch_is_named_after_its_event_at_time_zero(tmp_path):
    def structs(**fields):
        columns = [np.array(values, dtype=object) for values in fields.values()]
        return np.rec.fromarrays(columns, names=list(fields))

    pairs = [np.array([label, "rt"], dtype=object) for label in LABELS]
    epoch = np.empty(24, dtype=[("eventtype", object), ("event", object)])
    for at, pair in enumerate(pairs):
        epoch[at] = pair, np.array([2 * at + 1, 2 * at + 2])
    latencies = [90.0 * at + sample for at in range(24) for sample in (11, 60)]
    stored = {
        "data": known.VOLTS.transpose(1, 2, 0) * 1e6,
        "event": structs(type=np.concatenate(pairs), latency=latencies),
        "epoch": epoch,
        "chanlocs": structs(labels=CHANNELS),
    }
    sizes = {"nbchan": 4, "pnts": 90, "trials": 24, "srate": 100.0, "xmin": -0.1, "xmax": 0.79}
    savemat(path := tmp_path / "epochs.set", stored | sizes)
    assert_same(read_trials(path, epoch_s=EPOCH_S))


def test_a_trial_with_an_eeglab_cut_is_lost_but_not_one_that_ends_there(tmp_path):
    cuts = np.array([ONSETS[5] + 30, ONSETS[9] + 80]) - 0.5
    events = [
        [*LABELS, "boundary", "boundary"],
        np.append(ONSETS, cuts) / RATE,
        np.r_[[0] * 24, 5, 5],
    ]
    path = tmp_path / "study.set"
    eeglabio.raw.export_set(str(path), known.MICROVOLTS * 1e-6, RATE, CHANNELS, annotations=events)
    assert_same(read_trials(path, epoch_s=EPOCH_S), lost=[5], fate="across a gap or cut")


def test_raw_objects_are_read_and_bad_channels_left_out():
    raw = known.raw(first_samp=77)
    assert_same(read_trials(raw, epoch_s=EPOCH_S))
    raw.info["bads"] = ["C4"]
    assert read_trials(raw, epoch_s=EPOCH_S).channels == ("C3", "T5", "T6")


def test_non_finite_samples_cost_their_trial(tmp_path):
    values = known.MICROVOLTS.copy()
    values[1, ONSETS[6] + 5] = np.nan
    known.raw(values=values).save(path := tmp_path / "study_raw.fif")
    assert_same(read_trials(path, epoch_s=EPOCH_S), lost=[6], fate="not finite (NaN or infinity)")
    assert len(read_trials(path, epoch_s=EPOCH_S, channels=["C3"])) == 24


@pytest.mark.parametrize("preload", [False, True])
def test_from_mne_takes_whole_epochs(preload):
    trials = Trials.from_mne(epochs(preload=preload))
    assert_same(trials)
    assert (trials.start_s, trials.rate_hz, list(trials.channels)) == (-0.1, RATE, CHANNELS)


def test_from_mne_restores_the_order_of_presentation():
    assert_same(Trials.from_mne(epochs(preload=True)[np.argsort(LABELS)]))


def test_stored_epochs_are_cropped_and_chosen_by_metadata(tmp_path):
    metadata = pd.DataFrame({"correct": np.arange(24) != 3, "item": LABELS})
    epochs(metadata=metadata).save(path := tmp_path / "study-epo.fif")
    trials = read_trials(path, epoch_s=EPOCH_S, keep={"correct": True}, label_column="item")
    assert_same(trials, lost=[3], fate="not matching keep")
    np.testing.assert_allclose(
        read_trials(path, epoch_s=(0, 0.5)).volts, known.VOLTS[:, :, 10:60], atol=1e-10
    )
    with pytest.raises(BrainrecError, match=r"within \[-0.1, 0.8\]"):
        read_trials(path, epoch_s=(0, 1))


def test_averages_keep_their_trial_counts_and_have_no_order(tmp_path):
    mne.write_evokeds(
        path := tmp_path / "s-ave.fif", epochs(preload=True)[1:].average(by_event_type=True)
    )
    trials = read_trials(path, epoch_s=EPOCH_S)
    rows = [np.flatnonzero(np.array(LABELS[1:]) == name) + 1 for name in CLASSES]
    assert (trials.labels.tolist(), trials.ordered) == (CLASSES, False)
    assert trials.averaged.tolist() == [len(own) for own in rows]
    np.testing.assert_allclose(trials.volts, [known.VOLTS[own].mean(0) for own in rows], atol=1e-10)
