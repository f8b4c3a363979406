"""The goal: a picture of the object to find, which some policies take as a second input."""

import io
import os
import warnings
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from policy.errors import InputError

GOAL_SIDE = 48
GOAL_SHAPE = (GOAL_SIDE, GOAL_SIDE, 3)

FORMATS = ("JPEG", "HEIF", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")
MAX_BYTES = 256 << 20
MAX_PIXELS = 250_000_000
MAX_UNPACKED_PIXELS = 64_000_000  # a robot's computer must have the memory for them
LEAST_SIDE = 4 * GOAL_SIDE  # of a reduced copy that is decoded in the photo's place
SAMPLED_SIDE = 20 * GOAL_SIDE
BACKDROP = (128, 128, 128, 255)  # behind whatever is transparent


def goal_input(rgb: np.ndarray) -> np.ndarray:
    """The middle square of an upright picture of any size, as uint8 `GOAL_SHAPE`."""
    side = min(rgb.shape[:2])
    top, left = ((length - side) // 2 for length in rgb.shape[:2])
    return cv2.resize(rgb[top : top + side, left : left + side], GOAL_SHAPE[:2], interpolation=cv2.INTER_AREA)


def read_goal(path: str | Path) -> np.ndarray:
    """The middle square of a photo, upright and in sRGB, as uint8 `GOAL_SHAPE`."""
    if not os.path.isfile(path):
        raise InputError(f"{path}: no such photo")
    if os.path.getsize(path) > MAX_BYTES:
        raise InputError(f"{path}: a photo may hold {MAX_BYTES >> 20} MiB at most")
    with suppress(ModuleNotFoundError):  # it has no build for 32-bit ARM
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.init()
    usual_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None  # Pillow's own refuses a 200 MP phone
    try:
        with (
            warnings.catch_warnings(record=True),  # of odd metadata, mostly
            Image.open(path, formats=[name for name in FORMATS if name in Image.OPEN]) as photo,
        ):
            return goal_input(np.asarray(_in_srgb(ImageOps.exif_transpose(_middle(photo, path)))))
    except UnidentifiedImageError as error:
        if Path(path).suffix.lower() in (".heic", ".heif") and "HEIF" not in Image.OPEN:
            raise InputError(f"{path}: HEIC needs pillow-heif, which is not installed; save it as a JPEG") from error
        raise InputError(f"{path}: not a whole JPEG, HEIC, PNG or WebP photo") from error
    except (InputError, PermissionError):
        raise
    except Exception as error:  # each format's decoder has errors of its own
        raise InputError(f"{path}: the photo is damaged or cut short ({' '.join(str(error).split())})") from error
    finally:
        Image.MAX_IMAGE_PIXELS = usual_limit


def _middle(photo: Image.Image, path: str | Path) -> Image.Image:
    """Samples the middle square before anything is turned or converted, which would copy all of the photo."""
    pixels = photo.width * photo.height
    if pixels > MAX_PIXELS:
        raise InputError(f"{path}: has {pixels / 1e6:.0f} megapixels, and {MAX_PIXELS / 1e6:.0f} is the limit")
    photo.draft(None, (LEAST_SIDE, LEAST_SIDE))  # a JPEG is decoded at down to an eighth, and a HEIC by its preview
    if (pixels if photo.info.get("progressive") else photo.width * photo.height) > MAX_UNPACKED_PIXELS:
        raise InputError(
            f"{path}: has {pixels / 1e6:.0f} megapixels, and {MAX_UNPACKED_PIXELS / 1e6:.0f} is the limit for "
            "a file that must be unpacked whole; shrink it, or save it as an ordinary JPEG"
        )
    photo.load()
    side = min(photo.size)
    left, top = ((length - side) // 2 for length in photo.size)
    return photo.resize((min(side, SAMPLED_SIDE),) * 2, Image.Resampling.NEAREST, (left, top, left + side, top + side))


def _in_srgb(photo: Image.Image) -> Image.Image:
    if photo.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        return Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8)).convert("RGB")
    clear = photo.convert("RGBA")
    if profile := photo.info.get("icc_profile"):  # a phone's wide gamut looks washed out without it
        from PIL import ImageCms

        source = photo if photo.mode == "CMYK" else clear
        with suppress(ImageCms.PyCMSError):
            managed = ImageCms.profileToProfile(
                source, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
            clear = Image.merge("RGBA", (*(managed or clear).split()[:3], clear.getchannel("A")))
    return Image.alpha_composite(Image.new("RGBA", clear.size, BACKDROP), clear).convert("RGB")
