import numpy as np

import brainrec as br
from tests.studies import random_study

BANDS = {"sensors": ["C3", "C4"], "low_hz": [1, 3], "width_hz": [8]}


def test_profiles_agree_with_the_surface():
    trials, split = random_study(classes=8, tests_per_class=4)
    plain = br.Grid(**BANDS, start_s=[0.1, 0.5], end_s=[0.4, 0.9])
    words = br.Grid(**BANDS, max_sd=[1.3, 1], lag_s=[0.1], word_fraction=[1.5, 0.5, 1])
    result = br.analyze(trials, split, [plain, words], permutations=0, jobs=1)
    table = result.surface.iloc[len(plain) :]
    found = br.profiles(result)
    assert [profile.axis for profile in found] == ["word_fraction", "max_sd"]
    for profile in found:
        held = table
        for name in {"sensor", "low_hz", "max_sd", "word_fraction"} - {profile.axis}:
            held = held[held[name] == table.loc[table.correct.idxmax(), name]]
        held, free = (rows.groupby(profile.axis).correct.max() for rows in (held, table))
        np.testing.assert_allclose(profile.values, held.index)
        np.testing.assert_allclose(profile.rate, held / 32)
        np.testing.assert_allclose(profile.best_rate, free / 32)
