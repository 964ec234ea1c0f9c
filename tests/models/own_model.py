"""The model that the guide shows, run from the guide's own text."""

import re
from pathlib import Path

_PAGE = Path(__file__).parents[2] / "docs" / "guide" / "own-model.md"
_names = {"__name__": __name__}
exec(re.search(r"(?s)```python\n(.*?)```", _PAGE.read_text("utf-8"))[1], _names)
FreshAddresses = _names["FreshAddresses"]
