"""A program that reads a PDF from stdin, and writes the page with the given number to stdout as a PNG."""

import sys

import pypdfium2

LONGER_SIDE_PIXELS = 1400


def main() -> None:
    document = pypdfium2.PdfDocument(sys.stdin.buffer.read())
    document.init_forms()  # so that what was typed into a form is drawn too
    page = document[int(sys.argv[1]) - 1]
    picture = page.render(scale=LONGER_SIDE_PIXELS / max(page.get_size())).to_pil()
    picture.save(sys.stdout.buffer, "PNG", compress_level=3)


if __name__ == "__main__":
    main()
