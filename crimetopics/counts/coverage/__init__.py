"""What the data covers, by period, district and category."""
