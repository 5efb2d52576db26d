from .eeg.trials import Trials as Trials
from .errors import BrainrecError as BrainrecError
