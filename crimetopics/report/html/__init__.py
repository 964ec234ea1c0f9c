"""Self-contained reports, and the cards by which results show themselves in a notebook."""
