"""The copy of a forecast that may leave the building, built only from what is known to be safe.

Its `cells` owe no edge to an incident. `pooling` leaves no expected count that rests on a few
incidents, and the hotspots are drawn afresh from what remains. `disclosure` lists the columns and
the keys that are published, and rounds their counts.
"""
