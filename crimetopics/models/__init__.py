"""The models that turn counts into each cell's share of the coming incidents."""
