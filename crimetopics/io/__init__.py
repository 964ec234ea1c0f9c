"""Files in and out. It knows nothing of crime or topics."""
