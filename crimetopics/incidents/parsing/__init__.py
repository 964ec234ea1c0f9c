"""Turn columns of text into times and places."""
