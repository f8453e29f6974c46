"""Reading a picture with Pillow into an upright array of levels from 0 to 1, and scaling it."""

import io
import math
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL import TiffImagePlugin as tiff

MAX_PIXELS = 64_000_000
MAX_SIDE = 2048
# Naming the decoders keeps Pillow from handing a mislabeled file to Ghostscript and the like.
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM")

_Mode = Literal["L", "RGB"]  # Pillow's names for gray and for color
_TOO_LARGE = f"more than the limit of {MAX_PIXELS:,} pixels; scale it down"
_HOW_TO_CONVERT = "save it as 8-bit gray or RGB, as with ImageMagick: magick OLD -depth 8 NEW.png"
# The TIFF standard's codes for the kind of number, and for the color model.
_TIFF_NUMBERS = {1: "uint", 2: "int", 3: "float", 5: "complex", 6: "complex"}
_TIFF_COLORS = {0: "inverted gray", 1: "gray", 2: "RGB", 5: "CMYK", 8: "CIELAB"}
# Pillow opens some other deep TIFFs too, but cuts, wraps or inverts their values in silence.
_DEEP_TIFF_PIXELS = ("uint12 gray", "uint16 gray", "int16 gray", "int32 gray", "float32 gray")
# If floats span less than this, taking 1 as white would give a black picture.
_DIMMEST_FLOATS = 1 / 16


class UnreadableImageError(ValueError):
    """An image file is damaged, too large, or of a format or a pixel type that is not read."""


def read_grey(source: str | os.PathLike[str] | bytes) -> NDArray[np.float64]:
    """Decode an image into gray levels between 0 (black) and 1 (white).

    The EXIF orientation is applied, transparent parts are laid on white, and only the first
    frame of an animation or a multi-page file is read. An image with a side longer than
    2,048 pixels is shrunk by the smallest whole factor that brings it within that length.

    Only a gray picture may have more than 8 bits a channel, and such a file does not say which
    value is white. Its depth is taken to be the smallest of 8, 10, 12, ... bits that holds all its
    values, so 12-bit data in a 16-bit file is not read as nearly black. Floating-point pixels are
    taken to run from 0 to 1. If their range is wider than that, or narrower than 1/16, the greatest
    value is white. If any pixel is negative, the least value is black.

    Parameters
    ----------
    source : path or bytes
        A JPEG, PNG, TIFF, WebP, BMP, GIF or PNM file, or its content.

    Returns
    -------
    ndarray of shape (height, width)

    Raises
    ------
    ValueError
        If the file is truncated, is not an image, has more than 64 million pixels, or has a
        :ref:`pixel type that is not read <sec-command-files>`; or if the path is not a file.
    """
    return _read_source(source, "L")[..., 0]


def read_color(source: str | os.PathLike[str] | bytes) -> NDArray[np.float64]:
    """As `read_grey`, but with a last axis of red, green and blue."""
    channels = _read_source(source, "RGB")
    is_grey = channels.shape[-1] == 1
    return channels.repeat(3, axis=-1) if is_grey else channels


def _read_source(source: str | os.PathLike[str] | bytes, mode: _Mode) -> NDArray[np.float64]:
    if isinstance(source, bytes):
        return _read(source, mode)
    path = Path(source)
    if path.exists() and not path.is_file():  # Opening a pipe could wait for ever.
        raise UnreadableImageError(f"{source}: not a regular file")
    try:
        return _read(path.read_bytes(), mode)
    except UnreadableImageError as error:
        raise UnreadableImageError(f"{source}: {error}") from None


def _read(content: bytes, mode: _Mode) -> NDArray[np.float64]:
    """An array with a last axis of channels, of which a deep gray picture has one."""
    try:
        # Pillow warns of large images, which are refused here, and of harmless faults in metadata.
        with warnings.catch_warnings(action="ignore"):
            pixel_type = _checked_pixel_type(content)
            bands, black, white = _bands(_upright_image(content), mode, pixel_type)
    except (UnreadableImageError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise UnreadableImageError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        reason = "not an image in a supported format, or its header is damaged"
        raise UnreadableImageError(reason) from None
    except Exception as error:  # Every decoder has exceptions of its own.
        raise UnreadableImageError(f"truncated or damaged ({error})") from None
    factor = math.ceil(max(bands[0].size) / MAX_SIDE)
    values = np.stack([np.asarray(band.reduce(factor), np.float64) for band in bands], axis=-1)
    return (values - black) / (white - black)


def _checked_pixel_type(content: bytes) -> str:
    """Refuse, from the header, the pixels that Pillow cannot give as they are. Name a TIFF's."""
    if content.startswith(b"\x89PNG") and len(content) > 25:
        bit_depth, is_plain_gray = content[24], content[25] == 0
        if bit_depth == 16 and not is_plain_gray:
            raise UnreadableImageError(f"a 16-bit PNG with color or alpha; {_HOW_TO_CONVERT}")
    if not content.startswith(tuple(tiff.PREFIXES)):
        return ""

    is_big_tiff, stream = b"+" in content[2:4], io.BytesIO(content)
    tags = tiff.ImageFileDirectory_v2(stream.read(16 if is_big_tiff else 8))
    stream.seek(tags.next or 0)
    tags.load(stream)
    number = _TIFF_NUMBERS.get(tags.get(tiff.SAMPLEFORMAT, (1,))[0], "unknown")
    bits, n_channels = max(tags.get(tiff.BITSPERSAMPLE, (1,))), tags.get(tiff.SAMPLESPERPIXEL, 1)
    colors = _TIFF_COLORS.get(tags.get(tiff.PHOTOMETRIC_INTERPRETATION, 0), "color")
    name = f"{number}{bits} {colors}" + (f" ({n_channels} channels)" if n_channels > 1 else "")
    if number != "uint" and tags.prefix == tiff.MM and tags.get(tiff.COMPRESSION, 1) != 1:
        name = f"compressed big-endian {name}"
    is_ordinary = number == "uint" and bits <= 8 and n_channels <= (2 if "gray" in colors else 6)
    if not (is_ordinary or name in _DEEP_TIFF_PIXELS):
        raise UnreadableImageError(f"a TIFF of {name} pixels; {_HOW_TO_CONVERT}")
    return name


def _upright_image(content: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(content), formats=FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise UnreadableImageError(f"{image.width} x {image.height} is {_TOO_LARGE}")
    image.load()
    # Once the EXIF block is parsed and gone, Pillow does not try to write its other tags back.
    image.getexif()
    image.info.pop("exif", None)
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _bands(
    image: Image.Image, mode: _Mode, pixel_type: str
) -> tuple[Sequence[Image.Image], float, float]:
    """One image for each channel, and the values in them that stand for black and for white."""
    if not image.mode.startswith(("I", "F")):
        return _on_white_paper(image).convert(mode).split(), 0.0, 255.0
    # Pillow's own conversion to 8 bits clips at 255, which turns a 16-bit image white.
    pixels = np.asarray(image, np.int16 if pixel_type == "int16 gray" else None)
    return [Image.fromarray(pixels.astype(np.float32))], *_black_and_white(pixels)


def _on_white_paper(image: Image.Image) -> Image.Image:
    # Pillow converts these two modes to one other mode only.
    image = image.convert({"LAB": "RGB", "La": "LA"}.get(image.mode, image.mode))
    if not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))


def _black_and_white(pixels: NDArray) -> tuple[float, float]:
    """The values that stand for black and for white, by the rule in `read_grey`."""
    least, greatest = float(pixels.min()), float(pixels.max())
    if not np.isfinite([least, greatest]).all():
        raise UnreadableImageError("holds NaN or infinite pixel values")
    black = min(0.0, least)
    span = greatest - black
    if pixels.dtype.kind == "f":
        has_unit_range = span == 0 or _DIMMEST_FLOATS <= span <= 1
        return black, black + (1.0 if has_unit_range else span)
    bits = max(8, int(span).bit_length())
    even_bits = bits + bits % 2
    return black, min(black + 2.0**even_bits - 1, float(np.iinfo(pixels.dtype).max))


def checked_grey(grey: ArrayLike) -> NDArray[np.float32]:
    grey = np.asarray(grey, dtype=np.float32)
    if grey.ndim != 2 or grey.size == 0:
        raise ValueError(f"A gray picture has shape (height, width); got {grey.shape}.")
    if not (grey.min() >= 0 and grey.max() <= 1.001):
        raise ValueError(
            f"Gray levels must lie between 0 and 1; got {grey.min():g} to {grey.max():g}."
        )
    return grey


def resample(grey: ArrayLike, height: int, width: int) -> NDArray[np.float32]:
    """Bring a picture to this shape by bicubic interpolation, which may overshoot 0 and 1."""
    image = Image.fromarray(checked_grey(grey))
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
