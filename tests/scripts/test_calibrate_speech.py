from scripts.calibrate.speech import DESIGNS, outcome, table_line


def test_every_design_runs_and_has_the_signal_that_it_says():
    for name, design in DESIGNS.items():
        _, rate, chance = outcome(name, seed=0)
        assert (rate > chance + 0.2) == design.has_signal, name


def test_power_is_measured_on_fewer_studies():
    assert "| 2 | 100.0% |" in table_line("power-repeats", 5)
