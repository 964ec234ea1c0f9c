"""Count each incident once, however many rows, files and updates tell of it."""
