from .settings import Simulation as Simulation
from .study import simulate_trials as simulate_trials
from .study import write_study as write_study
