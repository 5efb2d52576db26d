"""Recordings, trials and how they are split."""
