"""The paper's experiments that take several searches."""
