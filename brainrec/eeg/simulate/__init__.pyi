from .epochs import simulate_trials as simulate_trials
from .settings import Simulation as Simulation
