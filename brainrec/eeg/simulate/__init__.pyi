from .epochs import simulate_trials as simulate_trials
from .files import write_study as write_study
from .settings import Simulation as Simulation
