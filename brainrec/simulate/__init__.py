"""Simulated EEG studies with a known answer, in memory or as EDF+ files."""

import lazy_loader

# The command line lists the settings in its help, which must not wait for NumPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
