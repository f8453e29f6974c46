import io
import os
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import ExifTags, Image, ImageOps

from svm2k.images._halves import describe
from svm2k.images._reading import read_grey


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


def with_opaque_alpha(pixels, opaque):
    return np.dstack([pixels, np.full(pixels.shape[:2], opaque, pixels.dtype)])


WHITE_IS_ZERO, RGB = {"photometric": "miniswhite"}, {"photometric": "rgb"}
DEEP_GREY = {
    "8 bits in 16": lambda g: tiff(scaled(g, 255, "u2")),
    "10 bits in 16": lambda g: tiff(scaled(g, 1023, "u2")),
    "12 bits in 16, LZW": lambda g: tiff(scaled(g, 4095, "u2"), compression="lzw"),
    "12 bits in a PNG": lambda g: imagecodecs.png_encode(scaled(g, 4095, "u2")),
    "12 bits in a PGM": lambda g: encoded(Image.fromarray(scaled(g, 4095, "u2")), "PPM"),
    "14 bits in 32, tiled": lambda g: tiff(scaled(g, 16383, "u4"), tile=(32, 32)),
    "32 bits, BigTIFF": lambda g: tiff(scaled(g, 2**32 - 1, "u4"), bigtiff=True),
    "white is zero, 8": lambda g: tiff(scaled(1 - g, 255, "u1"), **WHITE_IS_ZERO),
    "white is zero, 16": lambda g: tiff(scaled(1 - g, 65535, "u2"), **WHITE_IS_ZERO),
    "white is zero, 12": lambda g: tiff(scaled(1 - g, 4095, "u2"), **WHITE_IS_ZERO),
    "white is zero, 12 from the top": lambda g: tiff(~scaled(g, 4095, "u2"), **WHITE_IS_ZERO),
    "white is zero, float": lambda g: tiff(1 - g, **WHITE_IS_ZERO),
    "signed 8": lambda g: tiff(scaled(g, 127, "i1", -128)),
    "signed 16": lambda g: tiff(scaled(g, 32767, ">i2", -32768)),
    "signed 16, positive": lambda g: tiff(scaled(g, 32767, "i2")),
    "signed 12, a CT's range": lambda g: tiff(scaled(g, 3071, "i2", -1024)),
    "signed 32": lambda g: tiff(scaled(g, 2**31 - 1, "i4", -(2**31))),
    "float16": lambda g: tiff(g.astype("f2")),
    "float64": lambda g: tiff(g, compression="zlib", predictor=True),
    "floats to 255": lambda g: tiff(255 * g),
    "floats about zero": lambda g: tiff(g - 0.5),
    "tiny floats": lambda g: tiff(1e-60 * g),
    "grey and alpha": lambda g: tiff(
        with_opaque_alpha(scaled(g, 4095, "u2"), 65535), extrasamples=["unassalpha"]
    ),
    "grey and alpha PNG": lambda g: imagecodecs.png_encode(
        with_opaque_alpha(scaled(g, 4095, "u2"), 65535)
    ),
}
DEEP_COLOUR = {
    "12 bits": lambda c: tiff(scaled(c, 4095, "u2"), **RGB),
    "12 bits in a PNG": lambda c: imagecodecs.png_encode(scaled(c, 4095, "u2")),
    "12 bits and alpha": lambda c: tiff(with_opaque_alpha(scaled(c, 4095, "u2"), 4095), **RGB),
    "planar floats": lambda c: tiff(np.moveaxis(c, -1, 0), planarconfig="separate", **RGB),
    "CMYK": lambda c: tiff(with_opaque_alpha(scaled(1 - c, 65535, "u2"), 0), photometric=5),
}


@pytest.mark.parametrize("kind", DEEP_GREY)
def test_deep_pixels_give_the_8_bit_picture(photograph, kind):
    grey = np.asarray(photograph.convert("L")) / 255
    assert np.abs(read_grey(DEEP_GREY[kind](grey)) - grey).max() < 0.005


@pytest.mark.parametrize("kind", DEEP_COLOUR)
def test_deep_colours_give_the_8_bit_picture(photograph, kind):
    grey = read_grey(DEEP_COLOUR[kind](np.asarray(photograph) / 255))
    assert np.abs(grey - np.asarray(photograph.convert("L")) / 255).max() < 0.005


def test_a_dim_picture_stays_dim():
    dim = np.array([[0, 0.1, 0.3]])
    for pixels in (dim, scaled(dim, 65535, "u2"), scaled(dim / 3, 255, "u1") * 3):
        assert read_grey(tiff(pixels)) == pytest.approx(dim, abs=0.01)


@pytest.mark.parametrize("alpha", ["assocalpha", "unassalpha"])
def test_deep_transparency_is_laid_on_white(alpha):
    pixels = np.array([[[0.0, 0.0], [0.0, 1.0], [0.25 if alpha == "assocalpha" else 0.5, 0.5]]])
    content = tiff(pixels, photometric="minisblack", extrasamples=[alpha])
    assert read_grey(content).tolist() == [[1.0, 0.0, 0.75]]


@pytest.mark.parametrize(
    ("pixels", "options", "named"),
    [
        (np.ones((8, 8), complex), {}, "complex128"),
        (np.ones((8, 8, 7), "u1"), {"planarconfig": "contig", "photometric": 1}, "7 channel"),
        (np.ones((8, 8, 3), "u2"), {"photometric": "cielab"}, "CIELAB"),
    ],
)
def test_other_pixel_types_are_named(pixels, options, named):
    with pytest.raises(ValueError, match=named):
        read_grey(tiff(pixels, **options))


@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"tile": (32, 32)}])
def test_a_truncated_deep_tiff_is_damaged(photograph, options):
    content = tiff(np.asarray(photograph) / 255, **RGB, **options)
    with pytest.raises(ValueError, match="damaged"):
        read_grey(content[: len(content) * 9 // 10])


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


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_exif_that_is_rubbish_is_ignored(photograph, format):
    grey = read_grey(encoded(photograph, format, exif=b"Exif\0\0rubbish, all of it"))
    assert np.array_equal(grey, read_grey(encoded(photograph, format)))


def test_one_odd_tiff_tag_changes_nothing(photograph):
    content = tiff(np.asarray(photograph), extratags=[(700, "I", 1, 7)])  # XMP as a number
    assert np.abs(read_grey(content) - np.asarray(photograph.convert("L")) / 255).max() < 0.005


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "a.jpg")
    with pytest.raises(ValueError, match=r"a\.jpg: not a regular file"):
        read_grey(tmp_path / "a.jpg")
