"""Measures of a topic model, as functions of arrays.

`counts` is sparse, [documents, terms]. `topics` is [topics, terms] and `proportions` is
[documents, topics], each with rows that sum to 1.
"""
