"""Score forecasts of past periods, each made from its own past alone."""
