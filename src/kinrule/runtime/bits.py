"""Counting bits inside kernels, for which Numba has no function."""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit integer."""
    return types.int64(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])
