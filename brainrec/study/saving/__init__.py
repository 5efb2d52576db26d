"""The results folder, and what is in it."""
