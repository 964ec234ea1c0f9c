"""Police files in, one checked table out."""
