"""Build the studies' data folder from the publishers' downloads."""
