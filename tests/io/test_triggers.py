import edfio
import numpy as np
import pytest

from brainrec.errors import BrainrecError
from brainrec.io import read_trials
from tests.io import known
from tests.io.known import CODES, EPOCH_S, ONSETS, assert_same, pulses, save, with_trigger


def changed(offsets, value):
    channel = pulses()
    for offset in offsets:
        channel[ONSETS + offset] = value(pulses()[ONSETS])
    return channel


def held():
    channel = pulses()
    for onset, stop in zip(ONSETS, [*ONSETS[1:] - 5, len(channel)], strict=True):
        channel[onset:stop] = channel[onset]
    return channel


FORMS = {
    "plain": lambda: with_trigger(pulses()),
    "rescaled": lambda: with_trigger(pulses(), physical_range=(0, 5.3)),
    "codes as stored numbers": lambda: with_trigger(
        pulses() / 10, physical_range=(-3276.8, 3276.7)
    ),
    "faster than the EEG": lambda: with_trigger(pulses(times=4), times=4),
    "one sample long": lambda: with_trigger(pulses(length=1)),
    "straight after a higher code": lambda: with_trigger(changed([-3, -2, -1], lambda _: 64)),
    "lines that fall late": lambda: with_trigger(changed([3], lambda c: np.where(c == 5, 4, 0))),
    "idle lines high": lambda: with_trigger(pulses() + 0x7F00),
    "held until the next": lambda: with_trigger(held()),
    "innocent name": lambda: with_trigger(pulses(), "Ch 5"),
}


@pytest.mark.parametrize("form", FORMS)
def test_trigger_codes_are_found_however_they_are_stored(tmp_path, form):
    trials = read_trials(save(tmp_path, FORMS[form]()), epoch_s=EPOCH_S, labels=CODES)
    assert_same(trials)
    assert list(trials.channels) == known.CHANNELS


def test_biosemi_flags_are_not_part_of_the_code(tmp_path):
    status = (pulses().astype(np.int32) | 1 << 20) - (1 << 23)
    status[:300] |= 1 << 16
    channels = [
        *known.signals(kind=edfio.BdfSignal),
        edfio.BdfSignal.from_digital(status, known.RATE, label="Status"),
    ]
    path = save(tmp_path, edfio.Bdf(channels).to_bytes(), "study.bdf")
    assert_same(read_trials(path, epoch_s=EPOCH_S, labels=CODES))


def test_biosemi_status_is_not_scaled_like_the_eeg(tmp_path):
    status = edfio.BdfSignal.from_digital(
        pulses().astype(np.int32) * 32, known.RATE, label="Status", physical_range=(-262144, 262143)
    )
    content = edfio.Bdf([*known.signals(kind=edfio.BdfSignal), status]).to_bytes()
    labels = {32 * code: name for code, name in CODES.items()}
    assert_same(read_trials(save(tmp_path, content, "study.bdf"), epoch_s=EPOCH_S, labels=labels))


def test_a_mask_removes_response_bits(tmp_path):
    channel = pulses()
    channel[ONSETS[2] - 5 : ONSETS[2] + 9] += 128
    path = save(tmp_path, with_trigger(channel))
    assert_same(read_trials(path, epoch_s=EPOCH_S, labels=CODES, trigger_mask=127))


def test_a_note_does_not_hide_the_triggers(tmp_path):
    trigger = edfio.EdfSignal(pulses(), known.RATE, label="Trigger")
    content = known.edf(
        channels=[*known.signals(), trigger], annotations=known.notes([(0, "Awake")])
    )
    assert set(read_trials(save(tmp_path, content), epoch_s=EPOCH_S).labels) == {"3", "4", "5"}


def test_of_two_trigger_channels_one_must_be_named(tmp_path):
    both = [edfio.EdfSignal(np.roll(pulses(), n), known.RATE, label=f"Trig{n}") for n in (7, 0)]
    path = save(tmp_path, known.edf(channels=[*known.signals(), *both], annotations=[]))
    with pytest.raises(BrainrecError, match="Trig7 and in channel Trig0"):
        read_trials(path, epoch_s=EPOCH_S, labels=CODES)
    assert_same(read_trials(path, epoch_s=EPOCH_S, labels=CODES, events="trig0"))


def test_the_channel_that_gives_the_labels_is_never_eeg(tmp_path):
    path = save(tmp_path, with_trigger(pulses(), "Oz"))
    assert_same(read_trials(path, epoch_s=EPOCH_S, labels=CODES, events="Oz"))


def test_eeg_is_no_trigger_channel(tmp_path):
    with pytest.raises(BrainrecError, match="C3 varies like a signal"):
        read_trials(save(tmp_path, known.edf()), epoch_s=EPOCH_S, events="C3")
