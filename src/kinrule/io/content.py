"""The bytes of a file or a pipe, uncompressed, and readable from the start as often as needed."""

import codecs
import gzip
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from select import select
from tempfile import TemporaryDirectory
from typing import IO, Any

from kinrule.errors import KinruleError
from kinrule.io.options import ReadOptions

HEAD_BYTES = 1 << 16
_COPY_BYTES = 1 << 22


class _Replay:
    """Reads what a pipe has given so far from its copy, then goes on with the pipe and adds to the copy."""

    def __init__(self, copy: IO[bytes], pipe: Any) -> None:
        self._copy, self._pipe = copy, pipe
        self.tell = copy.tell

    def read(self, size: int) -> bytes:
        data = self._copy.read(size)
        while len(data) < size and (fresh := self._next(size - len(data))):
            self._copy.write(fresh)
            data += fresh
        self._copy.flush()
        return data

    def _next(self, most: int) -> bytes:
        """Waits in short spells: a blocked read is deaf to a signal that came just before it, or to another thread."""
        with suppress(OSError, ValueError):  # Not every stream can be waited on.
            while not select([self._pipe], [], [], 0.2)[0]:
                pass
        return bytes(self._pipe.read1(most))


class Content:
    """`resources` closes it. A pipe is copied to a private temporary file as it is read."""

    def __init__(self, given: str, resources: ExitStack) -> None:
        self._resources = resources
        self.name = "standard input" if given == "-" else given
        self.path = Path(given)
        self._pipe: IO[bytes] | None = None
        if given == "-" or not self.path.is_file():
            self._pipe = sys.stdin.buffer if given == "-" else resources.enter_context(self.path.open("rb"))
            self.path = self._scratch()
        with self.path.open("rb+" if self._pipe else "rb") as file:
            self._compressed = self._stored(file).read(2) == b"\x1f\x8b"
        self.consumed_per_byte = 1.0
        """Stored bytes for each uncompressed one, as far as has been read."""
        self.head = next(self.pieces(HEAD_BYTES), b"")

    def _scratch(self) -> Path:
        path = Path(self._resources.enter_context(TemporaryDirectory(prefix="kinrule-"))) / "copy"
        path.touch()
        return path

    def _stored(self, file: IO[bytes]) -> Any:
        return _Replay(file, self._pipe) if self._pipe else file

    @property
    def estimated_bytes(self) -> int | None:
        """The uncompressed size; None for a pipe."""
        return None if self._pipe else int(self.path.stat().st_size / self.consumed_per_byte)

    def pieces(self, size: int) -> Iterator[bytes]:
        with self.path.open("rb+" if self._pipe else "rb") as file:
            stream = gzip.GzipFile(fileobj=self._stored(file), mode="rb") if self._compressed else self._stored(file)
            given = 0
            try:
                while piece := stream.read(size):
                    given += len(piece)
                    self.consumed_per_byte = file.tell() / given
                    yield piece
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise KinruleError(
                    f"{self.name} is a damaged gzip file: {error}. Fetch or compress it again."
                ) from None

    def utf8_pieces(self, size: int, options: ReadOptions) -> Iterator[bytes]:
        """The text as UTF-8, without a byte-order mark. UTF-8 itself passes unchecked."""
        pieces = self.pieces(size)
        if not options.is_utf8:
            pieces = (text.encode() for text in codecs.iterdecode(pieces, options.encoding))
        try:
            yield next(pieces, b"").removeprefix(codecs.BOM_UTF8)
            yield from pieces
        except UnicodeError:
            raise wrong_encoding(self.name, options) from None

    def whole_file(self) -> str:
        """The path of a plain file with all the bytes, for formats that are not read from start to end."""
        if not self._pipe and not self._compressed:
            return os.fspath(self.path)
        path = self._scratch()
        with path.open("wb") as file:
            file.writelines(self.pieces(_COPY_BYTES))
        return os.fspath(path)


def wrong_encoding(where: str, options: ReadOptions) -> KinruleError:
    return KinruleError(
        f"{where} is not {options.encoding.upper()} text. If it is text, name its encoding, "
        "such as --encoding cp1252 or --encoding utf-16."
    )
