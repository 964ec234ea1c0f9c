"""The paper's topic model, as a forecast."""
