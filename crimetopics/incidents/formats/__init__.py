"""Open each kind of file as tables that are read a block at a time."""
