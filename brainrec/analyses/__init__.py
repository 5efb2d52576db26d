"""Whole analyses, from a config to saved results."""
