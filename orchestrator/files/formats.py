"""Decides what a file is from its content, by opening it with the library that reads that format."""

import threading
from contextlib import closing
from dataclasses import dataclass
from io import BytesIO

from orchestrator.errors import Invalid, TooLarge
from orchestrator.files.accepted import PDF

MOST_PIXELS = 80_000_000
# By Pillow's names. Phones write MPO, a JPEG with further images such as a depth map after its end.
_IMAGE_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "MPO": "image/jpeg", "WEBP": "image/webp", "GIF": "image/gif"}
_pdfium_lock = threading.Lock()  # PDFium must not be used by two threads at once


@dataclass(frozen=True)
class Format:
    media_type: str
    pages: int | None = None
    needs_password: bool = False


def format_of(name: str, data: bytes) -> Format:
    """Raises Invalid unless the data is a whole image or PDF. The name is only for the message."""
    found = _image_format(name, data) or _pdf_format(data)
    if found is None:
        message = (
            f"{name} is not a PNG, JPEG, WebP, GIF or PDF, or it is damaged. "
            "Convert other formats, such as HEIC, TIFF or SVG, first."
        )
        raise Invalid(message, code="unsupported_file")
    return found


def _image_format(name: str, data: bytes) -> Format | None:
    from PIL import Image  # slow to import

    try:
        with Image.open(BytesIO(data), formats=["PNG", "JPEG", "WEBP", "GIF"]) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            # Each of these notices a file that was cut short, without holding all of its pixels. A WebP would not open.
            if image.format == "PNG":
                image.verify()
            elif image.format != "WEBP":
                image.draft(None, (1, 1))
                image.load()
            return Format(_IMAGE_TYPES[str(image.format)])
    except Image.DecompressionBombError:
        message = f"{name} is too large. An image may have up to {MOST_PIXELS // 10**6} megapixels."
        raise TooLarge(message, code="file_too_large") from None
    except Exception:  # Pillow's readers raise many kinds of error for damaged data
        return None


def _pdf_format(data: bytes) -> Format | None:
    import pypdfium2  # slow to import

    with _pdfium_lock:
        try:
            document = pypdfium2.PdfDocument(data)
        except pypdfium2.PdfiumError as error:
            is_locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
            return Format(PDF, needs_password=True) if is_locked else None
        pages = len(document)
        document.close()
    return Format(PDF, pages)


def text_of_first_page(pdf: bytes) -> str:
    """Raises ValueError if the PDF cannot be opened."""
    import pypdfium2

    with _pdfium_lock:
        try:
            with closing(pypdfium2.PdfDocument(pdf)) as document:
                return str(document[0].get_textpage().get_text_bounded())
        except pypdfium2.PdfiumError as error:
            raise ValueError(str(error)) from None
