from .epochs import simulate_trials as simulate_trials
from .settings import Simulation as Simulation
from .files import write_study as write_study
