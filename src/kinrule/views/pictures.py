"""Small pictures, embedded in a page."""

import struct
import zlib
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import numpy as np


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def picture(pixels: Sequence[Sequence[Any]]) -> str:
    """Rows of pixels as the `data:` address of a PNG, white at their lowest value and black at their highest.

    Pixels that are (red, green, blue), from 0 to 255, keep their colours.
    """
    values = np.nan_to_num(np.array(pixels, np.float64))
    coloured = values.ndim == 3
    levels = values if coloured else np.rint(255 - 255 * (values - values.min()) / (np.ptp(values) or 1))
    header = struct.pack(">IIBBBBB", values.shape[1], values.shape[0], 8, 2 * coloured, 0, 0, 0)
    # Each line starts with its filter type, 0.
    lines = np.pad(levels.astype(np.uint8).reshape(len(values), -1), ((0, 0), (1, 0)))
    chunks = _chunk(b"IHDR", header) + _chunk(b"IDAT", zlib.compress(lines.tobytes())) + _chunk(b"IEND", b"")
    return "data:image/png;base64," + b64encode(b"\x89PNG\r\n\x1a\n" + chunks).decode()
