"""The spatial units on which incidents are counted."""
