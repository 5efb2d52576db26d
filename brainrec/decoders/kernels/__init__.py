"""The pieces of one recipe."""
