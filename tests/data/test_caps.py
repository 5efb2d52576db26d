"""Kinds and positions of channels, from the recording first and from MNE's montages second."""

import subprocess
import sys
from itertools import combinations
from pathlib import Path

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import brainrec as br
from brainrec.analyses.controls import eye_sensors
from brainrec.data.channels import (
    NUMBERED_CAPS,
    TEN_FIVE,
    cap_of,
    cap_positions,
    scalp_positions,
    sensor_set,
)
from tests.io.known import (
    CLASSES,
    EPOCH_S,
    LABELS,
    ONSETS,
    RATE,
    SECONDS,
    edf,
    raw,
    save,
    signals,
)


def banks(letters):
    return [f"{bank}{n}" for bank in letters for n in range(1, 33)]


def net(size):
    return [f"E{n}" for n in range(1, size + 1)]


def noise(names):
    return np.random.default_rng(0).normal(0, 10, (len(names), SECONDS * RATE))


def recording(folder, names, name="study.edf", **others):
    values = np.vstack([noise(names), *others.values()])
    return save(folder, edf(channels=signals([*names, *others], values=values)), name)


def placed_by_mne(cap):
    montage = mne.channels.make_standard_montage(Path(cap).stem)
    info = mne.create_info(montage.ch_names, RATE, "eeg").set_montage(montage)
    return {channel["ch_name"]: channel["loc"][:3] for channel in info["chs"]}


@pytest.mark.parametrize("cap", [TEN_FIVE, *NUMBERED_CAPS])
def test_positions_are_mne_s_but_for_the_size_of_the_head(cap):
    theirs = placed_by_mne(cap)
    expected, ours = np.array(
        [(place, cap_positions(cap)[n]) for n, place in theirs.items()]
    ).swapaxes(0, 1)
    scale = np.linalg.norm(expected) / np.linalg.norm(ours)
    assert scale == pytest.approx(1, abs=0.05)
    # MNE cuts BioSemi's angles down to whole degrees, which moves an electrode by a millimetre.
    np.testing.assert_allclose(scale * ours, expected, atol=1.5e-3 if "biosemi" in cap else 1e-4)


@pytest.mark.parametrize(
    ("names", "cap"),
    [
        (["C3", "C4", "A1", "A2"], "spherical_1005"),
        (["C3", "C4", "F3", "F4", "E1", "E2"], "spherical_1005"),
        (["EEG T3-REF", "ch2", "ch3"], "spherical_1005"),
        (banks("ABCD")[5:], "biosemi128"),
        ([*banks("ABCD"), "E1", "E2", "M1"], "biosemi128"),
        (banks("ABCDE"), "biosemi160"),
        (banks("ABCDEFGH"), "biosemi256"),
        (net(32), "GSN-HydroCel-32"),
        (net(65), "GSN-HydroCel-65_1.0"),
        ([*net(124), "Cz"], "GSN-HydroCel-129"),
        (net(129), "GSN-HydroCel-129"),
        (net(257), "GSN-HydroCel-257"),
        (banks("AB"), None),
        (banks("C"), None),
        (net(8), None),
    ],
)
def test_a_cap_is_known_by_the_set_of_its_names(names, cap):
    found = cap_of(names)
    assert (found and Path(found).stem) == cap


@given(st.integers(2, 12), st.integers(0, 1000))
def test_neighbours_have_no_third_electrode_clearly_nearer_to_both(count, seed):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    places = {f"ch{n}": tuple(point) for n, point in enumerate(points)}

    def apart(one, other):
        return np.linalg.norm(np.subtract(places[one], places[other]))

    expected = [
        f"{a}-{b}"
        for a, b in combinations(places, 2)
        if not any(max(apart(a, c), apart(b, c)) <= 0.8 * apart(a, b) for c in places)
    ]
    assert sensor_set("neighbours", list(places), ["eeg"] * count, places) == expected


def test_a_few_channels_keep_their_place_on_the_whole_cap(tmp_path):
    path = recording(tmp_path, banks("ABCD"))
    trials = br.read_trials(path, epoch_s=EPOCH_S, channels=["C3", "C4", "A1"])
    places = scalp_positions(trials.channels, trials.positions)
    assert places["A1"] == pytest.approx((0, 0), abs=1e-6)
    assert places["C3"][0] > 0, "BioSemi's C3 is on the right"


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Fp1", "Fp2", "F7", "F8", "AF7", "Cz"], ["Fp1", "Fp2", "F7", "F8", "F7-F8"]),
        (["TP9", "AF7", "AF8", "TP10"], ["AF7", "AF8", "AF7-AF8"]),
        (["F3", "FC5", "Fz", "Cz"], []),
        (banks("ABCD"), ["C29", "C16", "D7", "C7", "D7-C7"]),
        (net(129), ["E22", "E9", "E33", "E122", "E33-E122"]),
    ],
)
def test_the_eye_sensors_are_found_by_position(tmp_path, names, expected):
    assert eye_sensors(br.read_trials(recording(tmp_path, names), epoch_s=EPOCH_S)) == expected


def test_recorded_positions_come_before_names():
    standard, held = placed_by_mne(TEN_FIVE), raw()
    moved = dict(zip(held.ch_names, ["Fp1", "Cz", "Oz", "Pz"], strict=True))
    places = {name: standard[site] for name, site in moved.items()}
    held.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"), verbose="error")
    trials = br.read_trials(held, epoch_s=EPOCH_S)
    pairs = sensor_set("neighbours", trials.channels, trials.kinds, trials.positions)
    assert (pairs, eye_sensors(trials)) == (["C3-C4", "C4-T6", "T5-T6"], ["C3"])


@pytest.mark.parametrize("unknown", [(0.0, 0.0, 0.0), (np.nan,) * 3, (0.0, 0.0, 0.1)])
def test_placeholders_are_no_positions(unknown):
    names = ["Fz", "Cz", "Pz"]
    assert scalp_positions(names, dict.fromkeys(names, unknown)) == scalp_positions(names)


def test_a_run_searches_and_draws_a_net_by_its_positions(tmp_path):
    config = {
        "data": {"files": str(recording(tmp_path, net(32))), "epoch_s": EPOCH_S},
        "grid": {"low_hz": 1, "width_hz": 20, "start_s": 0, "end_s": 0.8},
        "permutations": 0,
    }
    results = br.run(config, out=tmp_path / "out", jobs=1, report=False)
    assert "E1-E11" in set(results.surface()["sensor"])
    assert list(results.analysis()["drawing"]["positions"]) == net(32)


def test_recordings_with_different_caps_are_not_matched_by_name(tmp_path):
    files = [recording(tmp_path, net(size), f"{size}.edf") for size in (32, 64)]
    with pytest.raises(br.BrainrecError, match=r"32\.edf.*64\.edf.*different caps"):
        br.read_trials(files, epoch_s=EPOCH_S)


@pytest.mark.parametrize("route", ["file", "epochs", "selection"])
def test_the_eye_control_finds_the_eog_however_the_trials_were_read(tmp_path, route):
    gaze = noise(["HEOG"])[0][::-1].copy()
    for onset, label in zip(ONSETS, LABELS, strict=True):
        gaze[onset : onset + 70] += 40 * np.sin(np.arange(70) / (3 + 3 * CLASSES.index(label)))
    path = recording(tmp_path, ["C3", "Pz"], HEOG=gaze)
    if route == "epochs":
        held = mne.io.read_raw_edf(path, eog=["HEOG"], verbose="error")
        trials = br.Trials.from_mne(mne.Epochs(held, tmin=-0.1, tmax=0.8, verbose="error"))
    else:
        trials = br.read_trials(path, epoch_s=EPOCH_S)
    trials = trials.select(np.arange(2, 24)) if route == "selection" else trials
    grid = br.Grid(sensors=["Pz"], low_hz=[1], width_hz=[10], start_s=[0], end_s=[0.7])
    split = br.within_subject(trials)
    control = br.eye_control(trials, split, grid, br.analyze(trials, split, grid, jobs=1), jobs=1)
    assert (trials.channels, control.probe.sensor, control.status) == (
        ("C3", "Pz"),
        "HEOG",
        "failed",
    )


MUSE = ["TP9", "AF7", "AF8", "TP10"]
STEPS = np.isin(np.arange(SECONDS * RATE) // 50, ONSETS // 50) * 2.0
WANDERING = noise(["one"])[0][::-1]


@pytest.mark.parametrize(
    ("eeg", "others"),
    [
        (MUSE, {f"{band}_{name}": WANDERING for band in ("HSI", "Alpha") for name in MUSE}),
        (MUSE, {f"{name} imp": STEPS for name in MUSE}),
        (["Cz", "Pz"], {"FwBufferSize": 0 * STEPS, "Valid": 0 * STEPS + 1, "Link": STEPS}),
        (["ch1", "ch2"], {"EQ.OVERALL": WANDERING, "Signal quality": WANDERING}),
        (["Cz", "Pz", "Oz", "T1", "M2", "CB1"], {"X1": WANDERING}),
        (["MiPf", "LLPf", "RLPf", "MiCe", "A2"], {}),
    ],
)
def test_a_headset_s_other_columns_are_not_eeg(tmp_path, eeg, others):
    trials = br.read_trials(recording(tmp_path, eeg, **others), epoch_s=EPOCH_S)
    assert list(trials.channels) == eeg


def test_reading_an_edf_file_does_not_import_mne(tmp_path):
    script = (
        "import sys, brainrec as br\n"
        "assert br.read_trials(sys.argv[1], epoch_s=(0, 0.5)).positions\n"
        "assert 'mne' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, recording(tmp_path, net(32))], check=True)
