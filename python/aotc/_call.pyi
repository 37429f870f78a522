from collections.abc import Mapping
from typing import Any

import numpy as np

def run(call: tuple[Any, ...], feed: Mapping[str, Any], /) -> list[np.ndarray] | int | None: ...
