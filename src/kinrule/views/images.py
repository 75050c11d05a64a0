"""An image beside its nearest training images."""

from html import escape
from typing import Any

import numpy as np

from kinrule.views import neighbors
from kinrule.views.figures import columns, counted, each_row, figure, percent
from kinrule.views.pictures import picture

_SHADES = " .:-=+*#%@"
_ACROSS, _MOST_NEIGHBORS, _MOST_ROWS = 4, 7, 20
_WIDEST = 28
"""Characters, each about twice as tall as it is wide."""


def _panels(row: dict[str, Any]) -> list[tuple[str, Any]]:
    nearest = [(f"row {near['row']}: {near['label']}", near["image"]) for near in row["neighbors"][:_MOST_NEIGHBORS]]
    return [("this image", row["image"]), *nearest]


def _drawn(image: Any) -> list[str]:
    grey = np.atleast_3d(image).mean(axis=2)
    grey = grey.repeat(2, axis=0).repeat(2, axis=1) if grey.shape[1] <= _WIDEST / 2 else grey
    step = -(-grey.shape[1] // _WIDEST)
    shades = [grey[y : y + 2 * step, ::step].mean(axis=0) * len(_SHADES) // 256 for y in range(0, len(grey), 2 * step)]
    return ["|" + "".join(_SHADES[int(shade)] for shade in line) + "|" for line in shades]


def _text(row: dict[str, Any]) -> str:
    parts, panels = [neighbors.text({"rows": [row]})], _panels(row)
    for start in range(0, len(panels), _ACROSS):
        captions, images = zip(*panels[start : start + _ACROSS])
        parts.append(columns(captions, list(zip(*map(_drawn, images))), left=_ACROSS))
    return "\n\n".join(parts)


def _html(row: dict[str, Any]) -> str:
    notes = ["", *(f"distance {figure(near['distance'])}, vote {percent(near['vote'])}" for near in row["neighbors"])]
    panels = "".join(
        f'<figure style="display:inline-block;vertical-align:top;margin:0 1em 0 0">'
        f'<img src="{picture(image)}" alt="{escape(caption)}" style="width:112px;image-rendering:pixelated">'
        f"<figcaption>{escape(caption)}<br>{note}</figcaption></figure>"
        for (caption, image), note in zip(_panels(row), notes)
    )
    return (
        f"<p>Predicted <b>{escape(str(row['prediction']))}</b> by its nearest training images.</p><div>{panels}</div>"
    )


def text(data: dict[str, Any]) -> str:
    return each_row(data["rows"], _text, _MOST_ROWS)


def html(data: dict[str, Any]) -> str:
    more = len(data["rows"]) - _MOST_ROWS
    return "".join(map(_html, data["rows"][:_MOST_ROWS])) + f"<p>... and {counted(more, 'more row')}.</p>" * (more > 0)
