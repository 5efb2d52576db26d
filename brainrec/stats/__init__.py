"""Statistics that know nothing of EEG."""
