"""Runs from files to a folder: one at a time, again from a summary, or many on Dask."""
