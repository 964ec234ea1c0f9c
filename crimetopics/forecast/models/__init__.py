"""The models that turn a history into each cell's share of the coming incidents."""
