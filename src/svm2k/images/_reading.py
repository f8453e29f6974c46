"""Decoding one image file, of any colour mode, into an upright array."""

import io
import os
import stat
import warnings
from typing import IO, Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from svm2k.images._deep_pixels import (
    LUMA,
    N_COLOURS,
    UnreadableImageError,
    black_and_white,
    levels,
    on_white,
    tiff_levels,
)

MAX_PIXELS = 64_000_000
MAX_SIDE = 2048

# Naming the decoders keeps Pillow from handing a mislabeled file to Ghostscript and the like.
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_DEPTH_AT = 24  # the header's byte that gives the bits of a sample
_TOP_BYTE_OF_14_BITS = 63
# What sets each EXIF orientation upright. Pillow's own exif_transpose also rewrites the other
# tags, and fails on an odd one.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow's image, or levels from 0 to 1 with a last axis of grey or RGB; and the orientation.
_Decoded = tuple[Image.Image | NDArray[np.float32], Any]


def read_grey(source: str | os.PathLike[str] | bytes) -> NDArray[np.float64]:
    """Decode an image into grey levels between 0 (black) and 1 (white).

    The EXIF orientation is applied, transparent parts are laid on white, and only the first
    frame of an animation or a multi-page file is read. An image with a side longer than
    2,048 pixels is shrunk by the smallest whole factor that brings it within that length.

    Pixels of more than 8 bits are taken to have the least of 8, 10, 12, ... bits that holds them,
    so 12-bit data in a 16-bit file is not read as nearly black. Floating-point pixels run from 0
    to 1 unless their range is wider, or narrower than 1/16; then their greatest is white. If any
    pixel is negative, the least is black.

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
        If the file is truncated, is not an image, has more than 64 million pixels, or has pixels
        that are not grey levels or colours; or if the path is a pipe or a device.
    """
    return _read_source(source, "L")[..., 0]


def read_color(source: str | os.PathLike[str] | bytes) -> NDArray[np.float64]:
    """As `read_grey`, but with a last axis of red, green and blue."""
    channels = _read_source(source, "RGB")
    return channels.repeat(3 // channels.shape[-1], axis=-1)


def _read_source(source: str | os.PathLike[str] | bytes, mode: str) -> NDArray[np.float64]:
    if not isinstance(source, bytes):
        kind = os.stat(source).st_mode
        if not (stat.S_ISREG(kind) or stat.S_ISDIR(kind)):  # opening a pipe could wait for ever
            raise UnreadableImageError(f"{source}: not a regular file")
    # Pillow gets a stream, not a name: it maps a named file into memory, and then turns it wrongly.
    with io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as stream:
        try:
            return _read(stream, mode)
        except UnidentifiedImageError:
            reason = "not an image in a supported format, or its header is damaged"
        except Image.DecompressionBombError:
            reason = f"more than the limit of {MAX_PIXELS:,} pixels; scale it down"
        except UnreadableImageError as error:
            reason = str(error)
        except MemoryError:
            raise
        except Exception as error:  # every decoder has exceptions of its own
            reason = f"truncated or damaged ({error})"
    raise UnreadableImageError(reason if isinstance(source, bytes) else f"{source}: {reason}")


def _read(stream: IO[bytes], mode: str) -> NDArray[np.float64]:
    is_tiff = stream.read(4) in _TIFF_SIGNATURES
    stream.seek(0)
    with warnings.catch_warnings():
        # Pillow warns of large images, which are refused below, and of harmless metadata faults.
        warnings.simplefilter("ignore")
        picture, orientation = (_decode_tiff if is_tiff else _decode)(stream)
        bands, black, white = _bands(picture, mode)
    if orientation in _UPRIGHT:
        bands = [band.transpose(_UPRIGHT[orientation]) for band in bands]
    factor = -(-max(bands[0].size) // MAX_SIDE)
    values = np.stack([np.asarray(band.reduce(factor), np.float64) for band in bands], axis=-1)
    return (values - black) / (white - black)


def _decode_tiff(stream: IO[bytes]) -> _Decoded:
    """Pillow knows more colour models at 8 bits, and tifffile every other kind of pixel."""
    with tifffile.TiffFile(stream) as tiff:
        page = tiff.pages.first
        _check_size(page.imagewidth, page.imagelength)
        if page.sampleformat == tifffile.SAMPLEFORMAT.UINT and np.max(page.bitspersample) <= 8:
            try:
                return _decode(stream)
            except UnidentifiedImageError:
                pass
            except Exception:  # Pillow also stops at an odd tag, where tifffile reads on
                if page.photometric not in N_COLOURS:
                    raise
        return tiff_levels(page), page.tags.valueof("Orientation")


def _decode(stream: IO[bytes]) -> _Decoded:
    with Image.open(stream, formats=FORMATS) as image:
        _check_size(*image.size)
        image.load()
        try:
            orientation = image.getexif().get(ExifTags.Base.Orientation)
        except Exception:  # the pixels are sound, whatever is wrong with the metadata
            orientation = None
        if _is_cut_to_8_bits(image, stream):
            stream.seek(0)
            samples = imagecodecs.png_decode(stream.read())
            n_colours = 3 if samples.shape[-1] >= 3 else 1
            alpha = samples[..., n_colours] if samples.shape[-1] > n_colours else None
            return on_white(levels(samples[..., :n_colours]), alpha), orientation
        return image, orientation


def _check_size(width: int, height: int) -> None:
    """Only the header has been read so far, so this refusal is immediate."""
    if width * height > MAX_PIXELS:
        raise UnreadableImageError(
            f"{width} x {height} is more than the limit of {MAX_PIXELS:,} pixels; scale it down"
        )


def _is_cut_to_8_bits(image: Image.Image, stream: IO[bytes]) -> bool:
    """Pillow keeps the top byte of a 16-bit colour PNG, which is little if its data has 12 bits."""
    if image.format != "PNG" or image.mode not in ("RGB", "RGBA"):
        return False
    stream.seek(_PNG_DEPTH_AT)
    return stream.read(1)[0] == 16 and np.asarray(image)[..., :3].max() <= _TOP_BYTE_OF_14_BITS


def _bands(
    image: Image.Image | NDArray[np.float32], mode: str
) -> tuple[list[Image.Image], float, float]:
    """One image for each channel, and the values in them that stand for black and for white."""
    if isinstance(image, np.ndarray):
        is_mixed = mode == "L" and image.shape[-1] == 3
        planes = [(image @ LUMA).clip(0, 1)] if is_mixed else np.moveaxis(image, -1, 0)
        return list(map(Image.fromarray, planes)), 0.0, 1.0
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion to 8 bits clips at 255, which turns a 16-bit image white.
        values = np.asarray(image)
        return [Image.fromarray(values.astype(np.float32))], *black_and_white(values)
    if image.mode == "LAB":
        image = image.convert("RGB")
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return list(image.convert(mode).split()), 0.0, 255.0
