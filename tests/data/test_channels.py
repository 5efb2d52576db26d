import pytest

from brainrec.data.channels import find_sensor, kind_of, scalp_positions, sensor_set, standard_name
from brainrec.errors import SettingError


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Fc5.", "FC5"),
        ("EEG C4-REF", "c4"),
        ("T6", "P8"),
        ("EEG FP1-LE", "Fp1"),
        ("EEG T3-T5", "t7-p7"),
    ],
)
def test_spellings_of_one_channel_are_equal(one, other):
    assert standard_name(one) == standard_name(other)


@pytest.mark.parametrize(
    ("name", "channels", "expected"),
    [
        ("C4-T6", ["P8", "C4"], (1, 0)),
        ("Fpz-Cz", ["Fpz", "Cz", "EEG Fpz-Cz"], (2, None)),
        ("Fpz-Cz-Pz-Oz", ["Fpz-Cz", "Pz-Oz"], (0, 1)),
        ("C3", ["C4-A1", "C3-A2"], (1, None)),
        ("C3-A2", ["C3", "A2"], (0, 1)),
        ("C3-Ref", ["C3", "Ref"], (0, 1)),
    ],
)
def test_sensors_are_channels_or_pairs(name, channels, expected):
    assert find_sensor(name, channels) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("C3-Fz", "no channel 'Fz' for sensor"),
        ("T6-P8", "minus itself"),
        ("C3-Code", "holds the answer"),
    ],
)
def test_wrong_sensors_are_refused(name, message):
    with pytest.raises(SettingError, match=message):
        find_sensor(name, ["C3", "T6", "Code"])


def test_names_tell_kinds():
    names = {"STI 014": "stim", "EEG EKG1-REF": "ecg", "HEOG": "eog", "EXG3": "misc", "D12": "eeg"}
    assert {name: kind_of(name) for name in names} == names


def test_sets_hold_only_eeg():
    channels, kinds = ["T3", "C3", "Cz", "VEOG", "Status"], ["eeg"] * 3 + ["eog", "stim"]
    assert sensor_set("single", channels, kinds) == ["T3", "C3", "Cz"]
    assert sensor_set("neighbours", channels, kinds) == ["T3-C3", "C3-Cz"]
    assert sensor_set("all_pairs", channels, kinds) == ["T3-C3", "T3-Cz", "C3-Cz"]


def test_positions_have_the_nose_up_and_the_right_on_the_right():
    places = scalp_positions(["Fz", "T4", "ch1"])
    assert places == {
        "Fz": pytest.approx((0, 0.4), abs=0.01),
        "T4": pytest.approx((0.8, 0), abs=0.01),
    }
