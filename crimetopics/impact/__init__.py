"""Say whether an operation changed recorded crime in its places, and around them."""
