"""Find the time, place, category and id among a table's columns."""
