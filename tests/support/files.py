"""Images, PDFs and ZIP archives for tests."""

import io
import zipfile

from PIL import Image, ImageDraw

ORIENTATION = 0x0112  # an EXIF tag


def picture(text="A", size=(64, 48)):
    drawn = Image.new("RGB", size, "white")
    ImageDraw.Draw(drawn).text((4, 4), text, fill="black")
    return drawn


def image(text="A", kind="PNG", size=(64, 48), **options):
    data = io.BytesIO()
    picture(text, size).save(data, kind, **options)
    return data.getvalue()


def phone_photo(text="A"):
    """A JPEG as phones write it: lying on its side, with EXIF that says so, and a second image after its end."""
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    return image(text, "MPO", exif=exif, save_all=True, append_images=[picture("depth")])


def scanned_pdf(*pages):
    first, *others = pages or ["A"]
    return image(first, "PDF", save_all=True, append_images=[picture(text) for text in others])


def encrypted_pdf(password):
    """With an empty password, anyone can open it, as with many banks' statements."""
    from pypdf import PdfWriter

    writer = PdfWriter(clone_from=io.BytesIO(scanned_pdf()))
    writer.encrypt(password, "the owner's", algorithm="AES-256")
    data = io.BytesIO()
    writer.write(data)
    return data.getvalue()


def zipped(contents):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in contents.items():
            archive.writestr(path, content)
    return data.getvalue()


def typed_pdf(text):
    """One page whose text can be selected. It takes Latin letters without brackets."""
    from pypdf import PdfWriter
    from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    page = writer.add_blank_page(600, 800)
    font = names(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page[NameObject("/Resources")] = names(Font=names(F1=font))
    content = DecodedStreamObject()
    content.set_data(f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET".encode())
    page.replace_contents(content)
    data = io.BytesIO()
    writer.write(data)
    return data.getvalue()
