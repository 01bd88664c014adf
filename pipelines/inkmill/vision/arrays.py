"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Pixels = NDArray[Any]
"""8-bit, height x width for grey and height x width x 3 for RGB."""
Boxes = NDArray[Any]
"""n x 4: x0, y0, x1, y1."""
