"""The keys of each kind of result's summary, which is a plain dict that is ready for JSON.

A key is not required if only some runs have it, or if a folder of an earlier version may lack it.
Mypy's extra checks want even those keys in a dict that unpacks another, so the files that build
such summaries turn them off. Wrong and missing keys are still reported.
"""
