"""From trials to a Split."""
