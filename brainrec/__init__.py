"""Recognise sentences, words and pictures from EEG, and show that it is not luck."""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, so the CLI starts fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
