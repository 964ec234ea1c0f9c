"""The joint model: each incident has one topic, which gives its cell, category, hour and words."""
