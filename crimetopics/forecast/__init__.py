"""A finished forecast: its summary, its shareable copy and its stored model."""
