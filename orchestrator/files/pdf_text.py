"""A program that reads a PDF from stdin, and writes the text of its pages to stdout in UTF-8."""

import sys

import pypdfium2


def main() -> None:
    for page in pypdfium2.PdfDocument(sys.stdin.buffer.read()):
        text = page.get_textpage().get_text_bounded()
        sys.stdout.buffer.write(f"{text}\n\n".encode(errors="replace"))


if __name__ == "__main__":
    main()
