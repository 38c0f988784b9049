"""Reads an uploaded file, and imports its cases into a dataset's draft.

A `Table` is the file's rows and columns, and the `Mapping` says which column holds which part of a case. A `Preview` is
what the import would do: it has the cases that were read and the faults that were found, each with its row number.
"""

from collections.abc import Sequence
from urllib.parse import unquote

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils.datastructures import MultiValueDict

from evals.datasets.actions import DatasetChange, change_dataset
from evals.datasets.cases import NewCase, add_cases
from evals.datasets.files.attachments import SentFiles
from evals.datasets.files.mapping import Mapping
from evals.datasets.files.tables import Table, unreadable
from evals.datasets.imports.preview import Preview, open_file
from evals.datasets.imports.scoring import CHOICE_NEEDED
from evals.datasets.models import Dataset
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid, TooLarge

MAX_FILE_BYTES = 64 * 2**20


def read_upload(dataset: Dataset, files: "MultiValueDict[str, UploadedFile[bytes]]", mapping: Mapping) -> Table:
    """Reads the uploaded file. Its attachments are further uploads, to which the file refers by their paths."""
    upload = files.get("file")
    attached = files.getlist("attachments")
    if upload is None:
        raise Invalid.at("file", "Choose a file.")
    if sum(file.size or 0 for file in [upload, *attached]) > MAX_FILE_BYTES:
        raise TooLarge(f"A file may have up to {MAX_FILE_BYTES // 2**20} MiB, with its attachments.")
    # An upload's name cannot hold a slash, so a path comes percent-encoded.
    attachments = SentFiles({unquote(file.name or ""): file.read() for file in attached})
    return open_file(upload.name or "", upload.read(), mapping, dataset.workspace.max_import_cases, attachments)


def cases_in(preview: Preview) -> list[NewCase]:
    """The cases to import. Raises Invalid if any of the file cannot be read, or the user has a choice left to make."""
    if preview.is_a_guess:  # the columns could mean other things, so the user must confirm them
        columns = ", ".join(preview.table.columns)[:500]
        message = f"Say which columns are the inputs and which is the expected output. The file has {columns}."
        raise Invalid(message, code="mapping_needed", details=[{"field": "mapping", "row": None, "message": message}])
    if preview.needs_scoring_choice:  # the file and the dataset are scored differently, and neither was chosen
        details = [{"field": "mapping.scoring", "row": None, "message": CHOICE_NEEDED}]
        raise Invalid(CHOICE_NEEDED, code="scoring_differs", details=details)
    if preview.faults:
        refusal = _invalid_rows(preview.faults)
        if preview.files.needed:
            refusal.extra["filesNeeded"] = list(preview.files.needed)
        raise refusal
    if preview.obstacle:  # a problem with the file as a whole, not with one row
        raise unreadable(preview.obstacle)
    return [case for _, case in preview.cases]


def store_files(preview: Preview) -> None:
    """Stores the files that came in the ZIP. It may take a while, so call it before the import's transaction."""
    if preview.is_ready:
        preview.files.store([case for _, case in preview.cases])


@transaction.atomic
def import_cases(actor: Member, dataset: Dataset, preview: Preview) -> int:
    """Adds all of the file's cases to the dataset, or none. Returns how many it added."""
    cases = cases_in(preview)
    if preview.new_scoring:  # the file's scoring mode and evaluators, if the dataset is to take them over
        change_dataset(actor, dataset, DatasetChange.model_construct(revision=dataset.revision, **preview.new_scoring))
    try:
        created = len(add_cases(dataset, cases))
    except Invalid as refusal:  # someone took a name after the preview was made, or a file is unknown
        file_rows = [row for row, _ in preview.cases]
        raise _invalid_rows([(file_rows[detail["row"] - 1], detail["message"]) for detail in refusal.details]) from None
    audit(actor, "dataset.imported", f"{created} cases into {dataset}")
    return created


def _invalid_rows(faults: Sequence[tuple[int, str]]) -> Invalid:
    rows = len({row for row, _ in faults})
    first_row, first_reason = faults[0]
    message = f"Nothing was imported. Rows that need mending: {rows:,}. Row {first_row}: {first_reason}"
    return Invalid(message, code="invalid_rows", details=[{"row": row, "message": reason} for row, reason in faults])
