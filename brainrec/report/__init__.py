"""The summary of a result, its figures and tables, and the page."""
