"""Classifiers that outlast a run."""
