"""Topics in text: corpora, models and their evaluation."""
