import mne
import pytest


@pytest.fixture
def quiet_mne():
    with mne.use_log_level("error"):
        yield
