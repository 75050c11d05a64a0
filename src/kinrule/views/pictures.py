"""Small grey pictures, embedded in a page."""

import struct
import zlib
from base64 import b64encode
from collections.abc import Sequence

import numpy as np


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def picture(pixels: Sequence[Sequence[float | None]]) -> str:
    """Rows of pixels as the `data:` address of a PNG, white at their lowest value and black at their highest."""
    values = np.nan_to_num(np.array(pixels, np.float64))
    grey = np.rint(255 - 255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8)
    header = struct.pack(">IIBBBBB", grey.shape[1], grey.shape[0], 8, 0, 0, 0, 0)
    lines = np.pad(grey, ((0, 0), (1, 0)))  # Each line starts with its filter type, 0.
    chunks = _chunk(b"IHDR", header) + _chunk(b"IDAT", zlib.compress(lines.tobytes())) + _chunk(b"IEND", b"")
    return "data:image/png;base64," + b64encode(b"\x89PNG\r\n\x1a\n" + chunks).decode()
