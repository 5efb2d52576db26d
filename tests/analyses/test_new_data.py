from dataclasses import replace
from pathlib import Path

import mne
import numpy as np
import pytest
import yaml

import brainrec as br
from brainrec.errors import DesignError, SettingError
from tests.runs import CONFIG, write_recording

GRID = br.Grid(sensors=["C3", "Cz"], low_hz=[1, 2], width_hz=[8], start_s=[0], end_s=[0.6])


def chosen(trials, split=None):
    return br.analyze(trials, split or br.within_subject(trials), GRID, permutations=0, jobs=1)


def confirmed(trials, result, split=None):
    split = split or br.within_subject(trials)
    return br.confirm_recipe(trials, split, result, permutations=9, jobs=1)


@pytest.fixture
def files(tmp_path):
    for run in range(3):
        write_recording(tmp_path / f"s1_run{run}.edf", seed=run, signal=0)
    return sorted(tmp_path.glob("*.edf"))


@pytest.mark.parametrize("again", [{}, {"epoch_s": (-0.1, 0.7), "channels": ["Cz", "C3"]}])
def test_the_trials_that_chose_a_recipe_cannot_confirm_it(files, again):
    result = chosen(br.read_trials(files[0], epoch_s=(-0.2, 0.8)))
    with pytest.raises(DesignError, match="24 of the 24 test trials helped to choose"):
        confirmed(br.read_trials(files[0], **{"epoch_s": (-0.2, 0.8)} | again), result)


def test_an_unused_run_confirms_and_swapped_sides_do_not(files):
    trials = br.read_trials(files, epoch_s=(-0.2, 0.8))
    first, second, third = np.unique(trials.runs)
    result = chosen(trials, br.by_run(trials, prototypes=first, tests=second))
    assert confirmed(trials, result, br.by_run(trials, prototypes=first, tests=third)).tests
    with pytest.raises(DesignError, match="helped to choose"):
        confirmed(trials, result, br.by_run(trials, prototypes=second, tests=first))


def test_flat_channels_do_not_make_trials_alike(files):
    read = (br.read_trials(file, epoch_s=(-0.2, 0.8)) for file in files[:2])
    old, new = (replace(each, volts=each.volts * [[0], [1], [0], [0]]) for each in read)
    assert confirmed(new, chosen(old)).tests
    with pytest.raises(DesignError):
        confirmed(old, chosen(old))


def test_a_bare_recipe_is_refused(files):
    trials = br.read_trials(files[0], epoch_s=(-0.2, 0.8))
    with pytest.raises(SettingError, match="what analyze returned"):
        confirmed(trials, chosen(trials).best.recipe)


def exported_again(file, path):
    raw = mne.io.read_raw_edf(file, preload=True, verbose="error")
    raw.set_eeg_reference(verbose="error").filter(1, 30, verbose="error").resample(128)
    raw.save(path, verbose="error")
    return path


def test_a_processed_version_cannot_confirm(files, tmp_path):
    result = chosen(br.read_trials(files[0], epoch_s=(-0.2, 0.8)))
    again = br.read_trials(exported_again(files[0], tmp_path / "b_raw.fif"), epoch_s=(0, 0.7))
    with pytest.raises(DesignError, match="24 of the 24 test trials helped to choose"):
        confirmed(again, result)


def run(files, out, **settings):
    config = yaml.safe_load(CONFIG) | {"permutations": 19} | settings
    config["data"]["files"] = str(files)
    if "confirm" in settings:
        del config["grid"]
    return br.run(config, out=out, jobs=1, report=False)


def test_a_config_is_not_confirmed_on_a_processed_version(files, tmp_path):
    first = str(run(files[0], tmp_path / "first").folder)
    with pytest.raises(DesignError, match=r"b_raw\.fif helped to choose"):
        run(exported_again(files[0], tmp_path / "b_raw.fif"), tmp_path / "out", confirm=first)
    assert run(files[1], tmp_path / "out", confirm=first).analysis()["recipes"] == 1


def test_results_of_format_1_know_their_recording(tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "format-1"
    confirm = {"results": str(stored / "results"), "analysis": "sensors"}
    with pytest.raises(DesignError, match="helped to choose"):
        run(stored / "simulated.edf", tmp_path / "out", confirm=confirm)


def test_a_group_has_no_subject_twice(files, tmp_path):
    for subject, file in {"ann": files[0], "bob": files[1]}.items():
        mne.io.read_raw_edf(file, verbose="error").save(
            tmp_path / f"{subject}_raw.fif", verbose="error"
        )
    exported_again(files[0], tmp_path / "cat_raw.fif")
    results = run(tmp_path / "{subject}_raw.fif", tmp_path / "out")
    assert results.content["groups"][0]["analyses"] == ["ann", "bob"]
    assert "'cat' hold the same samples as trials of 'ann'" in results.failures[0]["error"]
