"""The image distortion model and its edge planes, straight from their definitions."""

import numpy as np
from scipy import ndimage


def distortion_cost(query, image):
    """Both are (planes, height, width) whole numbers."""
    query, image = (np.pad(planes.astype(int), ((0, 0), (3, 3), (3, 3))) for planes in (query, image))

    def patch(planes, y, x):
        return planes[:, y - 1 : y + 2, x - 1 : x + 2]

    moves = [(down, across) for down in range(-2, 3) for across in range(-2, 3)]
    return sum(
        min(65535, *(((patch(query, y, x) - patch(image, y + dy, x + dx)) ** 2).sum() for dy, dx in moves))
        for y in range(3, query.shape[1] - 3)
        for x in range(3, query.shape[2] - 3)
    )


def edge_planes(image):
    """Of one grey image from 0 to 255, before rounding."""
    slopes = np.array([ndimage.sobel(image / 1020, axis, mode="nearest") for axis in (1, 0)])
    return 48 * slopes / np.sqrt(np.hypot(*slopes) + 1e-12)
