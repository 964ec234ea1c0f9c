"""Files and pictures for people and their GIS."""
