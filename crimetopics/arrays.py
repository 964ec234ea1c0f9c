"""Names for the array types that cross module borders."""

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Ints32 = NDArray[np.int32]
Shorts = NDArray[np.uint16]
# Unsigned, so that a compiled loop need not test each one for wrapping around.
Indices = NDArray[np.uint32]
Geometries = NDArray[np.object_]
