"""Photos as phones and editors save them."""

import io
import subprocess
import sys

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms

from policy import goal
from policy.errors import InputError
from policy.goal import GOAL_SHAPE, goal_input, read_goal

QUARTERS = np.uint8([[(220, 30, 30), (30, 200, 30)], [(30, 30, 220), (230, 230, 40)]])
ORIENTATION = 0x0112
# How a camera stores an upright picture under each value of the tag, by the Exif standard.
STORED = {
    1: lambda rgb: rgb,
    2: np.fliplr,
    3: lambda rgb: rgb[::-1, ::-1],
    4: np.flipud,
    5: lambda rgb: rgb.swapaxes(0, 1),
    6: np.rot90,
    7: lambda rgb: rgb[::-1, ::-1].swapaxes(0, 1),
    8: lambda rgb: np.rot90(rgb, -1),
}

pillow_heif.register_heif_opener()


def portrait(side=240):
    """Four colours in the middle square, between black bands."""
    return np.pad(QUARTERS.repeat(side // 2, 0).repeat(side // 2, 1), ((side // 6,) * 2, (0, 0), (0, 0)))


def quarters(path):
    picture = read_goal(path)
    assert (picture.shape, picture.dtype) == (GOAL_SHAPE, np.uint8)
    return picture[4::39, 4::39].astype(int)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "heic", "tiff"])
@pytest.mark.parametrize("orientation", STORED)
def test_a_photo_comes_out_upright_however_the_phone_was_held(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    Image.fromarray(STORED[orientation](portrait())).save(path := tmp_path / f"photo.{suffix}", exif=exif.tobytes())
    assert abs(quarters(path) - QUARTERS).max() < 12


def test_a_saved_camera_frame_gives_what_the_frame_would(tmp_path):
    frame = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    Image.fromarray(frame).save(tmp_path / "frame.png")
    assert np.array_equal(read_goal(tmp_path / "frame.png"), goal_input(frame))


@pytest.mark.parametrize(("mode", "suffix"), [("CMYK", "jpg"), ("P", "png"), ("RGBA", "png"), ("L", "jpg")])
@pytest.mark.parametrize("side", [24, 1200])
def test_other_colour_modes_and_sizes_give_the_same_picture(tmp_path, mode, suffix, side):
    photo = Image.fromarray(portrait(side)).convert(mode, palette=Image.Palette.ADAPTIVE)
    photo.save(path := tmp_path / f"photo.{suffix}", quality=95)
    expected = np.asarray(Image.fromarray(QUARTERS).convert("L"))[..., None] if mode == "L" else QUARTERS
    assert abs(quarters(path) - expected).max() < 12


def test_sixteen_bits_are_scaled_and_what_is_transparent_is_grey(tmp_path):
    deep = portrait().astype(np.uint16) * 257
    cv2.imwrite(str(tmp_path / "colour.png"), deep[..., ::-1])
    cv2.imwrite(str(tmp_path / "grey.png"), deep[..., 0])
    Image.fromarray(np.dstack((portrait(), np.uint8(255) * (portrait()[..., 0] > 100)))).save(tmp_path / "cut.png")
    assert np.array_equal(quarters(tmp_path / "colour.png"), QUARTERS)
    assert np.array_equal(quarters(tmp_path / "grey.png"), QUARTERS[..., [0, 0, 0]])
    assert quarters(tmp_path / "cut.png")[0].tolist() == [[220, 30, 30], [128, 128, 128]]


def test_a_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    for profile, expected in ((swapped, QUARTERS[..., ::-1]), (b"nonsense", QUARTERS)):
        Image.fromarray(portrait()).save(tmp_path / "photo.png", icc_profile=profile)
        assert abs(quarters(tmp_path / "photo.png") - expected).max() < 3


def test_a_200_megapixel_jpeg_is_never_unpacked_whole(tmp_path):
    Image.new("L", (16320, 12240), 77).save(tmp_path / "big.jpg")
    code = "import sys; from policy.goal import read_goal; print(read_goal(sys.argv[1]).mean())"
    code += "; print(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0])"
    mean, peak_kb = subprocess.check_output([sys.executable, "-c", code, tmp_path / "big.jpg"]).split()
    assert float(mean) == 77 and int(peak_kb) < 150_000


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF"])
def test_a_file_that_is_cut_short_gets_one_line(tmp_path, kind, capfd):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(whole := io.BytesIO(), kind)
    for size in (0, 10, 100, whole.tell() // 2, whole.tell() - 100):
        (tmp_path / "cut").write_bytes(whole.getvalue()[:size])
        with pytest.raises(InputError, match=r"\A.*cut: (not a whole|the photo is damaged).*\Z"):
            read_goal(tmp_path / "cut")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_PIXELS", "MAX_UNPACKED_PIXELS"])
def test_a_photo_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    Image.fromarray(portrait()).save(tmp_path / "photo.png")
    monkeypatch.setattr(goal, limit, 100)
    with pytest.raises(InputError, match=r"at most|is the limit"):
        read_goal(tmp_path / "photo.png")
    assert Image.MAX_IMAGE_PIXELS


def test_a_missing_photo_or_heic_decoder_is_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no such photo"):
        read_goal(tmp_path)
    Image.fromarray(portrait()).save(tmp_path / "photo.HEIC")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    monkeypatch.delitem(Image.OPEN, "HEIF")
    with pytest.raises(InputError, match="needs pillow-heif"):
        read_goal(tmp_path / "photo.HEIC")
