import io
import os
import struct
import zlib

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import ExifTags, Image, ImageOps

from svm2k.images import describe, read_grey


@pytest.fixture(scope="module")
def photograph():
    return Image.fromarray(skimage.data.astronaut()[:320:2, 20:500:2])


def encoded(image, format, **options):
    content = io.BytesIO()
    image.save(content, format, **options)
    return content.getvalue()


def deep(image, dtype, white):
    return Image.fromarray((np.asarray(image.convert("L")) * (white / 255)).astype(dtype))


def on_its_side(image, format, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return encoded(image.transpose(Image.Transpose.ROTATE_90), format, exif=exif, **options)


ENCODINGS = {
    "grey": lambda image: encoded(image.convert("L"), "PNG"),
    "grey and alpha": lambda image: encoded(image.convert("LA"), "PNG"),
    "RGB JPEG": lambda image: encoded(image, "JPEG", quality=98),
    "RGBA": lambda image: encoded(image.convert("RGBA"), "PNG"),
    "palette": lambda image: encoded(image.quantize(256), "PNG"),
    "CMYK JPEG": lambda image: encoded(image.convert("CMYK"), "JPEG", quality=98),
    "CMYK TIFF": lambda image: encoded(image.convert("CMYK"), "TIFF"),
    "16-bit PNG": lambda image: encoded(deep(image, "<u2", 65535), "PNG"),
    "16-bit big-endian TIFF": lambda image: encoded(deep(image, ">u2", 65535), "TIFF"),
    "floating-point TIFF": lambda image: encoded(deep(image, "f4", 1), "TIFF"),
    "rotated JPEG": lambda image: on_its_side(image, "JPEG", quality=98),
    "rotated PNG": lambda image: on_its_side(image, "PNG"),
    "rotated TIFF": lambda image: on_its_side(image, "TIFF"),
    "WebP": lambda image: encoded(image, "WEBP", lossless=True),
    "BMP": lambda image: encoded(image, "BMP"),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_nearly_the_same_features(photograph, encoding):
    luma = np.asarray(photograph) @ [0.299, 0.587, 0.114] / 255
    grey = read_grey(ENCODINGS[encoding](photograph))
    assert np.abs(grey - luma).mean() < 0.01
    # The yardstick is how far the features move when the picture is merely turned over.
    for view, truth, other in zip(*map(describe, (grey, luma, luma[::-1])), strict=True):
        assert np.linalg.norm(view - truth) < 0.35 * np.linalg.norm(other - truth)


def test_transparent_parts_are_white_whatever_colour_they_hide():
    image = Image.new("RGBA", (2, 1), (0, 0, 0, 0))
    image.putpixel((1, 0), (0, 0, 0, 255))
    assert read_grey(encoded(image, "PNG")).tolist() == [[1.0, 0.0]]


def test_a_long_side_is_shrunk():
    assert read_grey(encoded(Image.new("L", (4098, 30)), "PNG")).shape == (10, 1366)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("share", [0, 0.0005, 0.6])
def test_a_truncated_file_is_named(photograph, tmp_path, format, share):
    content = encoded(photograph, format)
    path = tmp_path / "cut short"
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match=r"cut short: .*damaged"):
        read_grey(path)


@pytest.mark.parametrize("side", [8001, 100_000])
def test_a_huge_image_is_refused_from_its_header(side):
    """The file holds one pixel, so decoding it would fail with another message."""
    content = bytearray(encoded(Image.new("L", (1, 1)), "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(ValueError, match="limit of 64,000,000 pixels"):
        read_grey(bytes(content))


def test_nan_pixels_are_refused():
    image = Image.fromarray(np.array([[0, np.nan]], dtype=np.float32))
    with pytest.raises(ValueError, match="NaN"):
        read_grey(encoded(image, "TIFF"))


def tiff(pixels, **options):
    content = io.BytesIO()
    tifffile.imwrite(content, pixels, **options)
    return content.getvalue()


def scaled(levels, white, dtype, black=0):
    return np.round(black + levels * (white - black)).astype(dtype)


def deep_png(pixels):
    """Pillow writes 16 bits only for plain gray."""

    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    height, width, n_channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[n_channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


WHITE_IS_ZERO, RGB = {"photometric": "miniswhite"}, {"photometric": "rgb"}
DEEP_GREY = {
    "8 bits in 16": lambda g: tiff(scaled(g, 255, "u2")),
    "10 bits in 16": lambda g: tiff(scaled(g, 1023, "u2")),
    "12 bits in a PNG": lambda g: encoded(Image.fromarray(scaled(g, 4095, "u2")), "PNG"),
    "12 bits in a PGM": lambda g: encoded(Image.fromarray(scaled(g, 4095, "u2")), "PPM"),
    "14 bits in 32, tiled": lambda g: tiff(scaled(g, 16383, "i4"), tile=(32, 32)),
    "16 bits, BigTIFF": lambda g: tiff(scaled(g, 65535, "u2"), bigtiff=True),
    "white is zero, 8": lambda g: tiff(scaled(1 - g, 255, "u1"), **WHITE_IS_ZERO),
    "signed 16": lambda g: tiff(scaled(g, 32767, "i2", -32768)),
    "signed 16, positive": lambda g: tiff(scaled(g, 32767, "i2")),
    "signed 12, a CT's range": lambda g: tiff(scaled(g, 3071, "i2", -1024)),
    "signed 32": lambda g: tiff(scaled(g, 2**31 - 1, "i4", -(2**31))),
    "floats to 255": lambda g: tiff((255 * g).astype("f4")),
    "floats about zero": lambda g: tiff((g - 0.5).astype("f4")),
    "tiny floats": lambda g: tiff((1e-20 * g).astype("f4")),
}


@pytest.mark.parametrize("kind", DEEP_GREY)
def test_deep_pixels_give_the_8_bit_picture(photograph, kind):
    grey = np.asarray(photograph.convert("L")) / 255
    assert np.abs(read_grey(DEEP_GREY[kind](grey)) - grey).max() < 0.005


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite", "rgb"])
@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"])
def test_every_tiff_is_read_rightly_or_refused_by_name(dtype, photometric, order, compression):
    grey = np.linspace(0, 1, 48).reshape(6, 8)
    stored = {"minisblack": grey, "miniswhite": 1 - grey, "rgb": np.dstack([grey] * 3)}[photometric]
    if dtype[0] != "f":
        stored = scaled(stored, np.iinfo(dtype).max, dtype)
    options = {"photometric": photometric, "byteorder": order, "compression": compression}
    try:
        outcome = read_grey(tiff(stored.astype(dtype), **options))
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert np.dtype(dtype).name in outcome
        assert "magick" in outcome
        assert dtype != "u1"
    else:
        assert np.abs(outcome - grey).max() < 0.005


def test_a_dim_picture_stays_dim():
    dim = np.array([[0, 0.1, 0.3]], dtype="f4")
    for pixels in (dim, scaled(dim, 65535, "u2"), scaled(dim / 3, 255, "u1") * 3):
        assert read_grey(tiff(pixels)) == pytest.approx(dim, abs=0.01)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (tiff(np.ones((8, 8), complex)), "complex128"),
        (tiff(np.ones((8, 8, 7), "u1"), planarconfig="contig", photometric=1), "7 channels"),
        (tiff(np.ones((8, 8, 3), "u2"), photometric="cielab"), "uint16 CIELAB"),
        (tiff(np.ones((8, 8, 2), "u2"), extrasamples=["unassalpha"]), "2 channels"),
        *((deep_png(np.ones((8, 8, n))), "16-bit PNG") for n in (2, 3, 4)),
    ],
    ids=range(7),
)
def test_other_pixel_types_are_named_with_the_way_to_convert_them(content, named):
    with pytest.raises(ValueError, match=f"{named}.*magick"):
        read_grey(content)


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"tile": (32, 32)}])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_a_truncated_tiff_is_damaged(photograph, dtype, options):
    content = tiff(np.asarray(photograph.convert("L"), dtype), **options)
    with pytest.raises(ValueError, match="damaged"):
        read_grey(content[: len(content) * 6 // 10])


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("format", "dtype"), [("TIFF", "u1"), ("TIFF", "u2"), ("PNG", "u1")])
def test_a_path_and_its_bytes_are_turned_alike(photograph, tmp_path, orientation, format, dtype):
    exif, white = Image.Exif(), np.iinfo(dtype).max
    exif[ExifTags.Base.Orientation] = orientation
    content = encoded(deep(photograph, dtype, white), format, exif=exif)
    (tmp_path / "picture").write_bytes(content)
    plain = Image.open(io.BytesIO(encoded(photograph.convert("L"), "PNG", exif=exif)))
    upright = np.asarray(ImageOps.exif_transpose(plain)) / 255
    for source in (content, tmp_path / "picture"):
        np.testing.assert_allclose(read_grey(source), upright, atol=1e-6)


def exif_with(tag, kind, count, value):
    """Orientation 6, and one more entry exactly as given."""
    entries = struct.pack("<HHIIHHII", 274, 3, 1, 6, tag, kind, count, value)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)


ODD_TAGS = {
    "a resolution as text": (282, 2, 3, 0x3237),
    "a maker as a float": (271, 11, 1, 0),
    "a unit out of range": (296, 4, 1, 2**31),
    "a pointer past the end": (34665, 4, 1, 10**6),
    "a pointer as text": (34853, 2, 2, 65),
}


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("odd", ODD_TAGS)
def test_one_odd_exif_tag_changes_nothing(photograph, format, odd):
    grey = read_grey(encoded(photograph, format, exif=exif_with(*ODD_TAGS[odd])))
    assert np.array_equal(grey, np.rot90(read_grey(encoded(photograph, format)), -1))


def test_a_jpeg_whose_exif_is_rubbish_is_read(photograph):
    grey = read_grey(encoded(photograph, "JPEG", exif=b"Exif\0\0rubbish, all of it"))
    assert np.array_equal(grey, read_grey(encoded(photograph, "JPEG")))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    with pytest.raises(ValueError, match=r"a\.jpg: not a regular file"):
        read_grey(tmp_path / "a.jpg")
