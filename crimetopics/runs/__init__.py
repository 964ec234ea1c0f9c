"""One command, from its settings to its folder."""
