"""A folder of results, whose files are replaced together."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from kinrule.runtime.files import replacing


def json_text(data: Any) -> str:
    return json.dumps(data, indent=2, allow_nan=False) + "\n"


def write_folder(folder: str | os.PathLike[str], files: Mapping[str, str | Callable[[Path], object]]) -> None:
    """Each file is its text, or a function that writes it. If one fails, none is replaced."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    with ExitStack() as pending:
        for name, content in files.items():
            scratch = pending.enter_context(replacing(Path(folder, name)))
            if isinstance(content, str):
                scratch.write_bytes(content.encode(errors="replace"))
            else:
                content(scratch)
