"""Files as recorders and exporters write them, their sidecars, and the folders that hold them."""

import json
import struct
import sys
import textwrap
from datetime import UTC, datetime

import mne
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from brainrec import Trials
from brainrec.errors import DataError
from brainrec.io import ReadOptions, describe, find_recordings, input_files, read_trials
from brainrec.io.survey import open_source
from tests.io import known
from tests.io.known import (
    CHANNELS,
    CODES,
    EPOCH_S,
    LABELS,
    ONSETS,
    RATE,
    assert_same,
    edf,
    save,
)

BIDS = "sub-01/eeg/sub-01_task-a_"
CODE_OF = {name: code for code, name in CODES.items()}
STIMULI = [f"Stimulus,S  {CODE_OF[t]},{s + 1},1,0" for s, t in zip(ONSETS, LABELS, strict=True)]

pytestmark = pytest.mark.usefixtures("quiet_mne")


def read(path, **options):
    return read_trials(path, epoch_s=EPOCH_S, **options)


def brainvision(folder, markers=STIMULI, values=known.MICROVOLTS, name="a", **more):
    save(folder, values.T.astype("<f4").tobytes(), f"{name}.eeg")
    rows = "".join(f"Mk{n}={text}\r\n" for n, text in enumerate(markers, 1))
    save(folder, f"[Marker Infos]\r\n{rows}".encode("latin-1"), f"{name}.vmrk")
    common = {
        "DataFile": f"{name}.eeg",
        "MarkerFile": f"{name}.vmrk",
        "DataFormat": "BINARY",
        "DataOrientation": "MULTIPLEXED",
        "NumberOfChannels": 4,
        "SamplingInterval": 10_000,
    }
    lines = [
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]",
        *(f"{key}={value}" for key, value in (common | more).items()),
        "[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n[Channel Infos]",
        *(f"Ch{n}={channel},,1,uV" for n, channel in enumerate(CHANNELS, 1)),
    ]
    return save(folder, "\n".join(lines), f"{name}.vhdr")


@pytest.mark.parametrize(
    "marker",
    [
        "Comment,early,0,1,0",
        "Comment,late,4200,1,0",
        "Comment,no place",
        "Comment,Gr\xfc\xdfe,9,1,0",
        "New Segment,,1,1,0,2020",
    ],
)
def test_an_odd_brainvision_marker_is_harmless(tmp_path, marker):
    assert_same(read(brainvision(tmp_path, [marker, *STIMULI]), labels=CODES))


@pytest.mark.parametrize("name", ["$b", "A", "C:\\Vision\\a", "before renaming"])
def test_brainvision_s_files_are_found_and_listed(tmp_path, name):
    path = brainvision(tmp_path, DataFile=f"{name}.eeg", MarkerFile=f"{name}.vmrk")
    assert_same(read(path, labels=CODES))
    assert set(input_files(path)) == set(tmp_path.iterdir())
    assert_same(read(sorted(tmp_path.iterdir()), labels=CODES))


@pytest.mark.parametrize("ending", [b"\n", b"\r"])
def test_markers_are_read_with_any_line_ending(tmp_path, ending):
    path, markers = brainvision(tmp_path), tmp_path / "a.vmrk"
    markers.write_bytes(markers.read_bytes().replace(b"\r\n", ending))
    assert_same(read(path, labels=CODES))


@pytest.mark.parametrize("form", ['"{}={},{},{}"', '{}="{},{},{}"', '{}="{}","{}",{}'])
def test_markers_are_read_in_quotation_marks(tmp_path, form):
    path = brainvision(tmp_path)
    rows = [form.format(f"Mk{n}", *text.split(",", 2)) for n, text in enumerate(STIMULI, 1)]
    save(tmp_path, "\n".join(["[Marker Infos]", *rows]), "a.vmrk")
    assert_same(read(path, labels=CODES))


def test_a_first_new_segment_in_mid_file_is_a_cut(tmp_path):
    path = brainvision(tmp_path, [f"New Segment,,{ONSETS[3] + 20},1,0", *STIMULI])
    assert_same(read(path, labels=CODES), lost=[3], fate="across a gap or cut")


def test_comments_are_not_judged_by_stimuli_and_responses(tmp_path):
    markers = [f"Response,R  1,{onset + 21},1,0" for onset in ONSETS]
    markers += [f"Comment,bad blink,{onset + 60},1,0" for onset in ONSETS[:3]]
    path = brainvision(tmp_path, [*STIMULI, *markers])
    assert_same(read(path, labels=CODES), lost=[0, 1, 2], fate="in a bad span")


def test_fieldtrip_is_read_in_the_stated_unit(tmp_path):
    pytest.importorskip("pymatreader")

    def cell(rows):
        return np.fromiter(rows, dtype=object)

    data = {
        "label": cell(CHANNELS),
        "fsample": 100.0,
        "trial": cell(known.VOLTS * 1e6),
        "time": cell([np.arange(-10, 80) / 100] * 24),
        "trialinfo": [[CODE_OF[label]] for label in LABELS],
    }
    savemat(tmp_path / "a.mat", {"data": data})
    assert_same(read(tmp_path, labels=CODES, unit="uV"))


def test_brainvision_segments_are_epochs(tmp_path):
    markers = [f"Bad Interval,,{90 * 5 + 40},200,0"]
    for at, label in enumerate(LABELS):
        markers += [f"New Segment,,{90 * at + 1},1,0", f"Time 0,,{90 * at + 11},1,0"]
        markers += [f"Stimulus,{label},{90 * at + 11},1,0", f"Response,R  1,{90 * at + 60},1,0"]
    segments = {"SegmentationType": "MARKERBASED", "SegmentDataPoints": 90}
    path = brainvision(tmp_path, markers, np.hstack(known.VOLTS) * 1e6, **segments)
    assert_same(read(path), lost=[5], fate="in a bad span")


def test_brainvision_averages_are_named_after_their_files(tmp_path):
    for at, name in enumerate(["cat", "dog"]):
        markers = ["New Segment,,1,1,0", "Time 0,,11,1,0"]
        averaged = {"Averaged": "YES", "AveragedSegments": 30 + at}
        brainvision(tmp_path, markers, known.VOLTS[at] * 1e6, name, **averaged)
    trials = read(tmp_path)
    assert (trials.labels.tolist(), trials.averaged.tolist()) == (["cat", "dog"], [30, 31])
    np.testing.assert_allclose(trials.volts, known.VOLTS[:2], atol=1e-10)


def eeglab(path, values, events, **more):
    def structs(rows):
        return np.array([tuple(r.values()) for r in rows], dtype=[(k, object) for k in rows[0]])

    samples = path.with_name("samples.fdt")
    samples.write_bytes(values.astype("<f4").tobytes(order="F"))
    stored = {
        "data": samples.name,
        "nbchan": 4,
        "pnts": values.shape[1],
        "trials": values[0, 0].size,
        "srate": 100.0,
        "chanlocs": structs([{"labels": name} for name in CHANNELS]),
        "event": structs(events),
    }
    more = {key: structs(own) if isinstance(own, list) else own for key, own in more.items()}
    savemat(path, {"EEG": stored | more}, appendmat=False)
    return path


def test_every_field_of_eeglab_s_events_counts(tmp_path):
    rows = [(1.0, s + 1.0, [], "Stimulus", t) for s, t in zip(ONSETS, LABELS, strict=True)]
    rows += [("empty", ONSETS[4] + 30.0, 10.0, "Bad Interval", []), ("end", 4000.5, 9.0, [], [])]
    keys = "type", "latency", "duration", "code", "item"
    events = [dict(zip(keys, row, strict=True)) for row in rows]
    path = eeglab(tmp_path / "a.set", known.MICROVOLTS, events)
    assert_same(read(path, label_column="item"), lost=[4], fate="in a bad span")
    assert set(input_files(path)) == set(tmp_path.iterdir())


def test_eeglab_epochs_marked_for_rejection_are_dropped(tmp_path):
    path = eeglab(
        tmp_path / "a.set",
        known.VOLTS.transpose(1, 2, 0) * 1e6,
        [{"type": t, "latency": 90.0 * at + 11, "epoch": at + 1} for at, t in enumerate(LABELS)],
        epoch=[{"eventtype": label} for label in LABELS],
        xmin=-0.1,
        xmax=0.79,
        reject={"rejmanual": np.arange(24) == 6, "rejthresh": np.arange(24) == 23, "rejjp": []},
    )
    assert_same(read(path), lost=[6, 23], fate="in a bad span")
    assert set(input_files(path)) == set(tmp_path.iterdir())


def epochs(raw, **options):
    return mne.Epochs(raw, *mne.events_from_annotations(raw), -0.1, 0.79, None, **options)


def test_marks_that_mne_s_export_misplaces_drop_no_epoch(tmp_path):
    made = epochs(known.raw(), preload=True).set_annotations(mne.Annotations(1.5, 0.2, "BAD_gap"))
    made.export(path := tmp_path / "a.set")
    assert_same(read(path))


def neuroscan(folder, kind, stated=0):
    samples = np.round(known.MICROVOLTS.T * 100).astype(kind)
    header = bytearray(900 + 75 * 4)
    struct.pack_into("<H4xH", header, 370, 4, RATE)
    struct.pack_into("<i18xi", header, 864, stated, len(header) + samples.nbytes)
    for n, name in enumerate(CHANNELS):
        struct.pack_into("<10s9xff32xf8xf", header, 900 + 75 * n, name.encode(), n, n * n, 2.048, 1)
    events = b"".join(
        struct.pack("<H2xi11x", CODE_OF[label], len(header) + samples[0].nbytes * (onset + 1))
        for onset, label in zip(ONSETS, LABELS, strict=True)
    )
    table = struct.pack("<Bii", 2, len(events), 0) + events
    return save(folder, bytes(header) + samples.tobytes() + table, "a.cnt")


@pytest.mark.parametrize("stated", [0, 4000, 17])
@pytest.mark.parametrize("kind", ["<i2", "<i4"])
def test_neuroscan_of_either_width_never_reaches_ant_s_reader(tmp_path, monkeypatch, kind, stated):
    monkeypatch.setattr(mne.io, "read_raw_ant", lambda _: pytest.fail("ANT's reader was called"))
    assert_same(read(path := neuroscan(tmp_path, kind, stated), labels=CODES))
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(DataError, match="truncated"):
        read(path)


@pytest.mark.parametrize(
    ("name", "package", "extra"),
    [("a.cnt", "antio", "ant"), ("a.mff/info.xml", "mffpy", "egi"), ("a.mefd/x", "pymef", "mef")],
)
def test_a_missing_reader_is_named_with_its_extra(tmp_path, monkeypatch, name, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    save(tmp_path, b"RIFF\4\0\0\0CNT ", name)
    with pytest.raises(DataError, match=rf"{package}.*pip install 'brainrec\[{extra}\]'$"):
        read(tmp_path)


def test_ant_s_samples_and_triggers_are_read(tmp_path):
    library = pytest.importorskip("antio.libeep").pyeep
    channels = library.create_channel_info()
    for name in CHANNELS:
        library.add_channel(channels, name, "CPz", "uV")
    file = library.write_cnt(str(path := tmp_path / "a.cnt"), RATE, channels, 0)
    library.add_samples(file, known.MICROVOLTS.T.ravel().tolist(), len(CHANNELS))
    library.close(file)
    rows = [f"{onset_s} 0 {CODE_OF[label]}\n" for onset_s, label in known.TRIALS]
    save(tmp_path, "".join([f"{1 / RATE} 8\n", *rows]), "a.trg")
    trials = read(tmp_path, labels=CODES)
    assert trials.labels.tolist() == LABELS
    np.testing.assert_allclose(trials.volts, known.VOLTS, atol=1e-8)  # It stores 1/128 of a µV.
    assert set(input_files(path)) == set(tmp_path.iterdir())
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(DataError, match="truncated"):
        read(path)


def curry(folder, values, *, epochs=(), events=(), offset_us=0):
    def lists(**named):
        return "".join(
            f"\n{name} START\n{name} END\n\n{name} START_LIST\t# Do not edit!\n"
            + "".join(f"{row}\n" for row in rows)
            + f"{name} END_LIST\n"
            for name, rows in named.items()
        )

    started = ("Year", "Month", "Day", "Hour", "Min", "Sec", "Millisec")
    keys = {f"Start{key}": 1 for key in started} | {
        "StartYear": 2020,
        "FileVersion": 800,
        "NumSamples": values.shape[1] // max(len(epochs), 1),
        "NumChannels": 4,
        "NumTrials": max(len(epochs), 1),
        "SampleFreqHz": RATE,
        "SampleTimeUsec": 1e6 / RATE,
        "TriggerOffsetUsec": offset_us,
        "DataByteOrder": "INTEL",
        "AmplifierInfo": "none",
    }
    header = "".join(f"{key} = {value}\n" for key, value in keys.items())
    header += (
        "DEVICE_PARAMETERS START\nDataUnit = uV\nNumChanThisGroup = 4\nDEVICE_PARAMETERS END\n"
    )
    header += lists(
        LABELS=CHANNELS,
        SENSORS=["60 0 70", "-60 0 70", "70 50 0", "-70 50 0"],
        IMPEDANCE_VALUES=["-1 -1 -1 -1"],
        EPOCH_LABELS=epochs,
        EPOCH_INFORMATION=[f"1 1 {code} 1 1 0 0" for code in epochs],
    )
    save(folder, header, "a.cdt.dpa")
    if events:
        rows = [f"{at} 0 {code} -1 {at} {at} 0 0 0 0 0" for at, code in events]
        save(folder, lists(NUMBER_LIST=rows, REMARK_LIST=[""] * len(rows)), "a.cdt.ceo")
    return save(folder, values.T.astype("<f4").tobytes(), "a.cdt")


@pytest.mark.parametrize("cut", [False, True])
def test_curry_s_trials_keep_their_onsets(tmp_path, cut):
    pytest.importorskip("curryreader")
    codes = [CODE_OF[label] for label in LABELS]
    if cut:
        curry(tmp_path, np.hstack(known.VOLTS) * 1e6, epochs=codes, offset_us=-100_000)
    else:
        curry(tmp_path, known.MICROVOLTS, events=list(zip(ONSETS, codes, strict=True)))
    assert_same(read(tmp_path, labels=CODES))
    assert set(input_files(tmp_path)) == set(tmp_path.iterdir())


@pytest.mark.parametrize("cut", [False, True])
def test_eeglab_is_read_from_matlab_7_3(tmp_path, cut):
    pytest.importorskip("pymatreader")
    hdf5storage = pytest.importorskip("hdf5storage")

    def structs(**columns):
        rows = list(zip(*columns.values(), strict=True))
        return np.array(rows, dtype=[(key, object) for key in columns])

    stored = {
        "data": known.VOLTS.transpose(1, 2, 0) * 1e6 if cut else known.MICROVOLTS,
        "nbchan": 4.0,
        "pnts": 90.0 if cut else 4000.0,
        "trials": 24.0 if cut else 1.0,
        "srate": 100.0,
        "xmin": -0.1 if cut else 0.0,
        "xmax": 0.79 if cut else 39.99,
        "chanlocs": structs(labels=CHANNELS),
        "event": structs(type=LABELS, latency=ONSETS + 1.0),
    }
    if cut:
        numbers = np.arange(24.0)
        stored["event"] = structs(type=LABELS, latency=90 * numbers + 11, epoch=numbers + 1)
        stored["epoch"] = structs(eventtype=LABELS)
    hdf5storage.savemat(path := str(tmp_path / "a.set"), {"EEG": stored}, appendmat=False)
    assert_same(read(path))


def test_an_mff_is_found_with_its_positions_and_every_file(tmp_path):
    import mffpy
    from mffpy.bin_writer import BinWriter

    writer = mffpy.Writer(str(path := tmp_path / "a.mff"))
    writer.addxml("fileInfo", recordTime=datetime(2020, 1, 2, 10, 0, 0, 1000, UTC))
    writer.add_coordinates_and_sensor_layout("HydroCel GSN 32 1.0")
    samples = BinWriter(sampling_rate=RATE, data_type="EEG")
    samples.add_block(np.resize(known.MICROVOLTS, (33, 4000)).astype("f4"))
    writer.addbin(samples)
    writer.write()
    assert set(input_files(tmp_path)) == set(path.iterdir())
    found = describe(tmp_path, events=known.events_table(tmp_path / "log.tsv"))
    assert 0.06 < np.linalg.norm(found.positions["E1"]) < 0.15


@pytest.mark.parametrize("name", ["a-epo.fif", "a_raw.fif"])
def test_the_parts_of_a_split_fif_are_read_once_and_listed(tmp_path, name):
    values = np.random.default_rng(0).normal(size=(200, 4000))
    raw = mne.io.RawArray(values * 1e-5, mne.create_info(200, RATE, "eeg"))
    raw.set_annotations(known.raw().annotations)
    (raw if "raw" in name else epochs(raw)).save(tmp_path / name, split_size="2MB")
    parts = sorted(tmp_path.iterdir())
    assert len(parts) > 1
    assert [r.path.name for r in find_recordings(parts)] == [name]
    assert set(input_files(tmp_path)) == set(parts)
    assert read(tmp_path).labels.tolist() == LABELS
    parts[0].unlink()
    with pytest.raises(DataError, match=f"continued in {parts[0].name}"):
        read(tmp_path / name)


def test_a_folder_s_other_files_are_passed_over(tmp_path):
    made = epochs(known.raw(), preload=True)
    made.save(tmp_path / "s1-epo.fif")
    made.average().save(tmp_path / "s1-ave.fif")
    mne.write_events(tmp_path / "s1-eve.fif", made.events)
    mne.make_ad_hoc_cov(made.info).save(tmp_path / "s1-cov.fif")
    save(tmp_path, known.edfio.Edf([], annotations=known.notes()).to_bytes(), "scoring.edf")
    for name in ("log.dat", "log.mat", "photo.raw", "old.set/x", "x.data"):
        save(tmp_path, "anything", name)
    found = {"b.EEG": "EEG-1100A", "c.dat": "BCI2000V= 1.1", "d.lay": "", "e.ds/e.meg4": ""}
    for name, start in found.items():
        save(tmp_path, start, name)
    names = [recording.path.name for recording in find_recordings(tmp_path)]
    assert names == ["b.EEG", "c.dat", "d.lay", "e.ds", "s1-epo.fif"]


def test_names_lose_the_kind_of_file(tmp_path):
    for name in ("ann-epo.fif", "bo_raw_tsss.fif", "cy-ave.fif", "dave.fif"):
        save(tmp_path, b"", name)
    found = find_recordings("{subject}.fif", tmp_path)
    assert [r.subject for r in found] == [r.stem for r in found] == ["ann", "bo", "cy", "dave"]


@pytest.mark.parametrize("stem", ["a", "a_raw"])
def test_a_table_is_found_under_either_stem(tmp_path, stem):
    known.raw(annotated=False).save(tmp_path / "a_raw.fif")
    known.events_table(tmp_path / f"{stem}_events.tsv")
    assert_same(read(tmp_path, events="{stem}_events.tsv"))


def test_runs_of_one_name_are_told_apart_without_the_study_s_folder(tmp_path):
    paths = [save(tmp_path, b"", f"{day}/a.edf") for day in ("monday", "friday")]
    assert [r.run for r in find_recordings(paths)] == ["monday/a.edf", "friday/a.edf"]


@pytest.mark.parametrize("given", ["eeg.npy", "eeg.csv", "."])
def test_the_lines_shown_for_bare_numbers_make_trials(tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    np.save("eeg.npy", known.VOLTS[:, :2] * 1e6)
    np.savetxt("eeg.csv", known.MICROVOLTS[:2].T, delimiter=",", header="Fz,Cz")
    with pytest.raises(DataError) as refusal:
        read(given)
    lines = [line for line in str(refusal.value).splitlines() if line.startswith("    ")]
    names = {"labels": LABELS, "onset_samples": [100, 900]}
    exec(textwrap.dedent("\n".join(lines)), names)
    np.testing.assert_allclose(names["trials"].volts, known.VOLTS[:, :2])
    assert names["volts"].shape == (2, 2, 300)


@pytest.mark.parametrize("missing", [np.nan, pd.NA, ""])
def test_epochs_without_a_label_are_left_out_and_counted(missing):
    metadata = pd.DataFrame({"item": [missing, missing, *LABELS[2:]]})
    trials = Trials.from_mne(epochs(known.raw(), metadata=metadata), label_column="item")
    assert trials.labels.tolist() == LABELS[2:]
    assert any("2 events with no item" in notice for notice in trials.notices)


@pytest.mark.parametrize(
    "content", ["", "onset\tduration\n", "onset\tduration\tvalue\nn/a\tn/a\tn/a"]
)
def test_an_empty_sidecar_leaves_the_events_to_the_recording(tmp_path, content):
    save(tmp_path, content, f"{BIDS}events.tsv")
    assert_same(read(save(tmp_path, edf(), f"{BIDS}eeg.edf")))


@pytest.mark.parametrize("table", ["events.tsv", "sub-01/sub-01_events.tsv"])
def test_events_are_inherited(tmp_path, table):
    known.events_table(tmp_path / table)
    known.table(tmp_path / "task-b_events.tsv", [("onset", "trial_type"), (1, "other")])
    assert_same(read(save(tmp_path, edf(annotations=[]), f"{BIDS}eeg.edf")))


def test_the_column_of_labels_is_known_by_how_they_behave(tmp_path):
    words = ["stop" if label == LABELS[0] else "go" for label in LABELS]
    rows = zip(ONSETS / RATE, words, np.arange(24) % 5, strict=True)
    known.table(tmp_path / f"{BIDS}events.tsv", [("onset", "trial_type", "value"), *rows])
    assert read(save(tmp_path, edf(), f"{BIDS}eeg.edf")).labels.tolist() == words


def test_the_sidecar_s_types_come_before_names(tmp_path):
    names = ["EXG1", "EXG2", "G1", "Trigger"]
    path = save(tmp_path, edf(channels=known.signals(names)), f"{BIDS}eeg.edf")
    rows = zip(names, ["EEG", "VEOG", "ECOG", "EEG"], strict=True)
    known.table(tmp_path / "task-a_channels.tsv", [("name", "type"), *rows])
    found = [(c.kind, c.kind_stated) for c in open_source(path, None, ReadOptions()).channels]
    assert found == [("eeg", True), ("eog", True), ("ecog", True), ("stim", False)]


def test_a_sidecar_s_words_count_however_they_are_typed(tmp_path):
    path = save(tmp_path, edf(), f"{BIDS}eeg.edf")
    rows = zip(
        CHANNELS,
        ["Eeg.", "\uff25\uff25\uff27", "EEG", "N/A"],
        ["n/a", "noisy", "Bad.", ""],
        strict=True,
    )
    known.table(tmp_path / f"{BIDS}channels.tsv", [("name", "type", "status"), *rows])
    trials = read(path)
    assert trials.channels == ("C3", "C4", "T6")
    assert any("'C4' were kept, as their status" in notice for notice in trials.notices)


def test_mne_s_kinds_and_positions_are_kept(tmp_path):
    raw = known.raw().set_montage("spherical_1005", on_missing="ignore")
    raw.set_channel_types({"C4": "seeg", "T5": "dbs", "T6": "mag"})
    raw.save(path := tmp_path / "a_raw.fif")
    channels = open_source(path, None, ReadOptions()).channels
    assert [channel.kind for channel in channels] == ["eeg", "seeg", "dbs", "mag"]
    assert channels[0].position == pytest.approx(raw.info["chs"][0]["loc"][:3], abs=1e-7)


@pytest.mark.parametrize(
    ("stored", "system"),
    [
        ((-0.07, 0.01, 0.06), {"EEGCoordinateSystem": "CapTrak", "EEGCoordinateUnits": "m"}),
        ((10, 70, 60), {"EEGCoordinateSystem": "EEGLAB", "EEGCoordinateUnits": "mm"}),
        (
            (8, 0, 7),
            {
                "EEGCoordinateUnits": "cm",
                "AnatomicalLandmarkCoordinates": {
                    "NAS": [1, -8, 1],
                    "LPA": [9, 1, 1],
                    "RPA": [-7, 1, 1],
                },
            },
        ),
    ],
)
def test_electrodes_are_brought_into_the_head_frame(tmp_path, stored, system):
    save(tmp_path, edf(), f"{BIDS}eeg.edf")
    rows = [("name", *"xyz"), ("C3", *stored), ("C4", "n/a", "n/a", "n/a")]
    table = known.table(tmp_path / "sub-01/eeg/sub-01_space-x_electrodes.tsv", rows)
    stated = save(table.parent, json.dumps(system), "sub-01_space-x_coordsystem.json")
    [c3, c4, *_] = open_source(tmp_path / f"{BIDS}eeg.edf", None, ReadOptions()).channels
    assert (c3.position, c4.position) == (pytest.approx((-0.07, 0.01, 0.06)), None)
    assert {table, stated} < set(input_files(tmp_path))


@pytest.mark.parametrize("cut", [False, True])
def test_projectors_are_applied_as_mne_applies_them(tmp_path, cut):
    raw = known.raw().set_eeg_reference(projection=True)
    raw.add_proj(mne.compute_proj_raw(raw, n_eeg=1))
    path = tmp_path / f"sub-01_{'epo' if cut else 'eeg'}.fif"
    (epochs(raw, proj=False) if cut else raw).save(path)
    known.table(tmp_path / "sub-01_channels.tsv", [("name", "status"), ("T6", "bad")])
    raw.info["bads"] = ["T6"]
    expected = epochs(raw).get_data(["C4"])
    np.testing.assert_allclose(read(path, channels=["C4"]).volts, expected, atol=1e-10)
    assert np.abs(expected[:, 0] - known.VOLTS[:, 1]).max() > 1e-6
