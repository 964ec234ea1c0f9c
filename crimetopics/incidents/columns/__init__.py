"""Find the time, place and category among a table's columns, by heading and by value."""
