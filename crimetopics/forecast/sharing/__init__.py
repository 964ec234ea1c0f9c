"""The copy of a forecast that may leave the building, built only from what is known to be safe.

`pooling` gives it cells that owe no edge to an incident, and leaves no expected count that rests on
a few incidents. The hotspots are drawn afresh from what remains. `disclosure` lists the columns and
the keys that are published, and rounds their counts. `saved` does the same for a run without its
model, and `reused` recognises a full run's layers when they come back as inputs.
"""
