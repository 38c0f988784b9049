"""Invented invoices as files, each with the fields that a reader should find in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from io import BytesIO

from orchestrator.text.jsontext import JSONObject

# A text with its place on an A5 page, in points from the top left corner, and its size.
PlacedText = tuple[int, int, int, str]
WIDTH, HEIGHT = 420, 595
_COLUMNS = (40, 110, 280, 330)


@dataclass(frozen=True)
class Invoice:
    name: str  # of its case
    vendor: str
    number: str
    due: str
    lines: Sequence[tuple[str, str, int, str]]  # each with its article's number, its text, the quantity and the amount
    due_as_printed: str = ""
    has_decimal_commas: bool = False
    is_scanned: bool = False

    @property
    def total(self) -> Decimal:
        return sum((Decimal(amount) for *_, amount in self.lines), Decimal(0))

    @property
    def fields(self) -> JSONObject:
        lines = [{"sku": sku, "quantity": count, "amount": Decimal(amount)} for sku, _, count, amount in self.lines]
        return {"vendor": self.vendor, "number": self.number, "due": self.due, "total": self.total, "lines": lines}

    def file(self) -> tuple[str, bytes]:
        """Its file's name and content."""
        if self.is_scanned:
            return f"{self.number}.png", _as_image(self._texts())
        return f"{self.number}.pdf", _as_pdf(self._texts())

    def _texts(self) -> list[PlacedText]:
        rows = [("Article", "Description", "Qty", "EUR")]
        rows += [(sku, text, str(count), self._money(Decimal(amount))) for sku, text, count, amount in self.lines]
        rows.append(("Total", "", "", self._money(self.total)))
        texts = [
            (40, 60, 18, self.vendor.upper()),
            (40, 100, 12, f"Invoice {self.number}"),
            (40, 118, 12, f"Due {self.due_as_printed or self.due}"),
        ]
        for index, row in enumerate(rows):
            texts += [(x, 170 + index * 22, 11, cell) for x, cell in zip(_COLUMNS, row, strict=True) if cell]
        texts.append((40, 200 + len(rows) * 22, 8, "An invented invoice, made for Setpoint's demo."))
        return texts

    def _money(self, amount: Decimal) -> str:
        text = f"{amount:,.2f}"
        return text.translate(str.maketrans(",.", ".,")) if self.has_decimal_commas else text


INVOICES = [
    Invoice(
        "paper",
        "Example Paper Supply",
        "INV-3001",
        "2027-02-01",
        [("P-100", "Copy paper, A4", 20, "98.00"), ("P-220", "Envelopes", 5, "36.50")],
    ),
    Invoice(
        "laptops",
        "Example Computers",
        "INV-3002",
        "2027-02-15",
        [("C-14", "Laptop, 14 inch", 6, "7740.00"), ("C-90", "Docking station", 6, "1200.00")],
        due_as_printed="15 February 2027",
    ),
    Invoice(
        "with-a-discount",
        "Example Furniture",
        "INV-3003",
        "2027-03-01",
        [("F-7", "Desk", 4, "1960.00"), ("D-10", "Discount, 10%", 1, "-196.00")],
    ),
    Invoice(
        "decimal-commas",
        "Example Freight",
        "INV-3004",
        "2027-01-29",
        [("T-1", "Pallets, by road", 3, "1284.90"), ("T-8", "Customs papers", 1, "45.00")],
        has_decimal_commas=True,
    ),
    Invoice("scanned", "Example Catering", "INV-3005", "2027-01-20", [("L-2", "Lunch", 18, "612.00")], is_scanned=True),
]


def _as_pdf(texts: list[PlacedText]) -> bytes:
    """One page in a font that every reader has. The texts must be ASCII, without brackets or backslashes."""
    content = "\n".join(f"BT /F1 {size} Tf {x} {HEIGHT - y} Td ({text}) Tj ET" for x, y, size, text in texts)
    page = f"/MediaBox [0 0 {WIDTH} {HEIGHT}] /Resources << /Font << /F1 4 0 R >> >> /Contents 5 0 R"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R {page} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
    ]
    body = "%PDF-1.4\n"
    offsets = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        offsets += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + offsets + trailer).encode("ascii")


def _as_image(texts: list[PlacedText]) -> bytes:
    from PIL import Image, ImageDraw  # slow to import

    page = Image.new("L", (WIDTH * 2, HEIGHT * 2), 240)
    drawing = ImageDraw.Draw(page)
    for x, y, size, text in texts:
        drawing.text((x * 2, y * 2), text, fill=40, font_size=size * 2, anchor="ls")
    data = BytesIO()
    page.rotate(1, Image.Resampling.BILINEAR, fillcolor=240).save(data, "PNG")
    return data.getvalue()
