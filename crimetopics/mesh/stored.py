"""Cells and shapes in the stored-model format."""

import io

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Geometries
from crimetopics.mesh.mesh import Mesh
from crimetopics.storage.archive import Stored


def store_mesh(mesh: Mesh) -> Stored:
    """The cells, with their own columns as Parquet bytes."""
    assert mesh.crs is not None
    attributes = None
    if (table := mesh.attributes) is not None:
        # A column of mixed objects has no type in Parquet, or in a GeoPackage.
        mixed = {name: "string" for name in table if table[name].dtype == object}
        attributes = np.frombuffer(table.astype(mixed).to_parquet(), np.uint8)
    return {
        "centres": mesh.centres,
        "polygons": store_shapes(mesh.polygons),
        "adjacency": mesh.adjacency,
        "outline": store_shapes(np.array([mesh.outline])),
        "crs": mesh.crs.srs,
        "attributes": attributes,
    }


def read_mesh(stored: Stored) -> Mesh:
    """The inverse of `store_mesh`."""
    attributes = stored["attributes"]
    return Mesh(
        stored["centres"],
        read_shapes(stored["polygons"]),
        stored["adjacency"],
        read_shapes(stored["outline"])[0],
        CRS(stored["crs"]),
        None if attributes is None else pd.read_parquet(io.BytesIO(attributes.tobytes())),
    )


def store_shapes(shapes: Geometries) -> Stored:
    """WKB bytes, with each shape's end."""
    blobs = shapely.to_wkb(shapes, byte_order=1)
    return {"wkb": np.frombuffer(b"".join(blobs), np.uint8), "ends": np.cumsum([*map(len, blobs)])}


def read_shapes(stored: Stored) -> Geometries:
    """The inverse of `store_shapes`."""
    blobs = [blob.tobytes() for blob in np.split(stored["wkb"], stored["ends"][:-1])]
    return np.asarray(shapely.from_wkb(np.array(blobs, object)))
