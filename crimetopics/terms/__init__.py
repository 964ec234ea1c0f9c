"""Turn text in any script into the terms that topics are made of."""
