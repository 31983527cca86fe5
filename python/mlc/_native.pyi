from collections.abc import Callable
from typing import Any

import numpy as np

def call(
    session: int,
    function: int,
    inputs: list[Any],
    convert: Callable[[int, Any], np.ndarray],
    layouts: tuple[tuple[tuple[int, ...] | None, np.dtype], ...],
    wanted: list[int],
    /,
) -> list[Any]:
    """Calls a function of the session at an address, without the GIL, and gives new arrays of the `wanted` results.

    An input that cannot be read where it lies is replaced by `convert(index, input)`. `layouts` has the shape of
    each result, if that is fixed, and its type.
    """

def interruptibly(set_cancelled: int, target: int, function: Callable[..., Any], arguments: tuple[Any, ...], /) -> Any:
    """Calls `function`, while Ctrl-C cancels the object at `target` through the C function at `set_cancelled`."""
