"""Judge maps against what happened."""
