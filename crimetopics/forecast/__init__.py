"""From incidents to a forecast of where the next ones will be."""
