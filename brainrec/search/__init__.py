"""The grid of recipes, and counts over its predictions."""
