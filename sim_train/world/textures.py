"""The bank of textures. A pixel holds three weights, which mix a material's three colours."""

import functools

import cv2
import numpy as np

SIDE = 32
LEVELS = 5  # each is twice as blurred as the last, for surfaces seen from afar
VARIANTS = 8
KINDS = PLAIN, MOTTLED, GRAIN, TILES, STRIPES, PRINT, BOOKS, PANELS, SEAMS = range(9)


def _noise(rng: np.random.Generator, blur_u: float, blur_v: float) -> np.ndarray:
    """Noise that tiles, with a deviation of one."""
    u, v = np.meshgrid(np.fft.fftfreq(SIDE), np.fft.fftfreq(SIDE), indexing="ij")
    spectrum = np.fft.fft2(rng.normal(size=(SIDE, SIDE))) * np.exp(-20 * ((u * blur_u) ** 2 + (v * blur_v) ** 2))
    noise = np.fft.ifft2(spectrum).real
    return (noise - noise.mean()) / noise.std()


def _pattern(kind: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The shares [u, v] of the second and third colour. u runs across a wall and v up it."""
    u, v = np.meshgrid(np.arange(SIDE), np.arange(SIDE), indexing="ij")
    none, pitch = np.zeros((SIDE, SIDE)), int(rng.choice((4, 8, 16)))
    if kind == PLAIN:
        return 0.2 + rng.uniform(0, 0.12) * _noise(rng, 4, 4), none
    if kind == MOTTLED:
        return 0.4 + 0.25 * _noise(rng, *[rng.uniform(0.3, 3)] * 2), 0.3 * _noise(rng, 1, 1) - 0.2
    if kind == GRAIN:
        return 0.4 + 0.2 * _noise(rng, 0.5, 5) + rng.uniform(-0.3, 0.3, SIDE)[u // pitch], 0.4 * (u % pitch == 0)
    if kind == TILES:
        tile = (u // pitch + v // pitch) % 2 if rng.random() < 0.4 else rng.random((8, 8))[u // pitch, v // pitch]
        return tile, rng.uniform(0.2, 1) * ((u % pitch == 0) | (v % pitch == 0))
    if kind == STRIPES:
        along = (u, v, u + v)[rng.integers(3)]
        return along % pitch < pitch / 2, (along % (2 * pitch) < pitch / 2) * rng.integers(2)
    if kind == PRINT:
        canvas = np.zeros((SIDE, SIDE), np.uint8)
        for _ in range(rng.integers(5, 14)):
            corners = rng.integers(0, SIDE, 2) + rng.integers(-11, 12, (rng.integers(3, 6), 2))
            cv2.fillPoly(canvas, [corners.astype(np.int32)], int(rng.integers(3)))
        return canvas == 1, canvas == 2
    if kind == BOOKS:
        spine = rng.integers(3, size=(SIDE, 2))[u // rng.integers(1, 4), v // 16]
        return (spine == 1) & (v % 16 < 13), (spine == 2) | (v % 16 >= 13)
    if kind == PANELS:
        return 0.7 * ((u % 8 == 0) | (v % 8 == 0)), (u // 8 == 1) & (v // 8 <= rng.integers(2))
    # A pyramid's face is the triangle (0, 0), (SIDE, 0), (SIDE / 2, SIDE): a sheen, and tape along its slopes.
    from_edge = (SIDE - v - 0.5) / 2 - abs(u + 0.5 - SIDE / 2)
    return 0.25 + 0.2 * _noise(rng, 5, 5), (from_edge < rng.uniform(0.5, 2)) * rng.choice((0, 0.5, 1))


def blurred_levels(weights: np.ndarray) -> np.ndarray:
    """One texture of a bank, from weights [u, v, 3] between 0 and 1."""
    levels, wrapped = np.zeros((LEVELS, SIDE, SIDE, 4), np.uint8), np.tile(weights, (3, 3, 1))
    for pixels, size in zip(levels, (1, 3, 5, 9, 31), strict=True):
        pixels[..., :3] = 255 * cv2.blur(wrapped, (size, size))[SIDE:-SIDE, SIDE:-SIDE].clip(0, 1)
    return levels


@functools.cache
def texture_weights() -> np.ndarray:
    """uint8 (texture, level, u, v, 4), the last byte unused. Texture `kind * VARIANTS + n` is of that kind."""
    rng, bank = np.random.default_rng(0), []
    for texture in range(len(KINDS) * VARIANTS):
        second, third = (np.clip(share, 0, 1).astype(float) for share in _pattern(texture // VARIANTS, rng))
        bank.append(blurred_levels(np.dstack(((1 - second) * (1 - third), second * (1 - third), third))))
    return np.array(bank)
