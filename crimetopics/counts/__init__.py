"""Incidents counted by period and cell, and what the counts cover."""
