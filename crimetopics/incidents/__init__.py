"""Police exports in, one checked table out."""
