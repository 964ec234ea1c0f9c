"""A forecast's layers, and the GIS files that hold them."""
