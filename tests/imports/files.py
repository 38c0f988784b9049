import io

import openpyxl

from evals.files.mapping import Mapping
from evals.imports.preview import open_file, preview_table


def preview(name, data, mapping=None, most_rows=50_000):
    chosen = Mapping.parse(mapping or {})
    table = open_file(name, data.encode() if isinstance(data, str) else data, chosen, most_rows)
    return preview_table(table, chosen, set())


def cases(name, data, mapping=None):
    """Each case, without its empty parts."""
    found = preview(name, data, mapping)
    assert (found.faults, found.is_a_guess) == ([], False)
    return [{key: value for key, value in case.as_json().items() if value not in (None, [])} for _, case in found.cases]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for index, rows in enumerate(sheets):
        sheet = book.create_sheet(f"Sheet {index + 1}", index)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()
