"""The page that previews and imports a file of cases, and the download of a dataset.

A `Mapping` says how to read a file, such as its separator and encoding, and gives each column a role, such as input or
expected output. A preset is a ready-made mapping for the files of another tool. A file may also bring its own scoring:
a mode and evaluators.
"""

from contextlib import nullcontext
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from evals.datasets.files.delimited import SEPARATORS
from evals.datasets.files.encodings import ENCODINGS
from evals.datasets.files.grids import ROWS_BEFORE_THE_HEADER
from evals.datasets.files.mapping import Mapping
from evals.datasets.files.presets import PRESETS
from evals.datasets.imports.actions import MAX_FILE_BYTES, import_cases, read_upload, store_files
from evals.datasets.imports.export import Export, export_cases
from evals.datasets.imports.preview import Preview, preview_table
from evals.datasets.imports.scoring import scoring_of
from evals.datasets.models import Dataset
from evals.pages.datasets.shown import scoring_values
from evals.pages.imports import form
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid, TooLarge
from orchestrator.web.pages.conflicts import ChangedMeanwhile, Edit
from orchestrator.web.pages.forms import Form
from orchestrator.web.pages.views import filters, leave_dialog, page, render
from orchestrator.web.pages.wording import with_labels


@page(get="evaluations.create", post="evaluations.create")
def import_file(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    edit = Form.of(request).edits([dataset], lambda: scoring_values(dataset))
    context: dict[str, object] = {"dataset": dataset, "edit": edit, "megabytes": MAX_FILE_BYTES // 2**20}
    if request.method == "POST":
        try:
            preview = _preview(request, dataset, context)
            if request.POST.get("action") == "import" and not context.get("problem"):
                created = _import(actor, dataset, preview, edit)
                messages.success(request, f"Cases imported: {created:,}.")
                return leave_dialog(request, dataset.get_absolute_url())
        except ChangedMeanwhile:
            pass  # `edit` shows the changes
        except (Conflict, Invalid, TooLarge) as refusal:
            context["problem"] = with_labels(refusal.message)
            if refusal.details and "sheets" in refusal.details[0]:
                context["sheets"] = refusal.details[0]["sheets"]
    return render(request, "evals/imports/page.html", context)


def _import(actor: Member, dataset: Dataset, preview: Preview, edit: Edit) -> int:
    if preview.faults or preview.needs_scoring_choice:  # the action's own refusals are worded for the API
        raise Conflict("Nothing was imported. The preview below shows what must be settled first.")
    store_files(preview)
    # Someone else's change to the dataset's scoring matters only if the import would replace that scoring.
    with edit.unchanged() if preview.new_scoring else nullcontext():
        return import_cases(actor, dataset, preview)


@page(get="evaluations.view")
def export(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponseBase:
    dataset = actor.fetch(Dataset, id=dataset_id)
    query = Export.parse(filters(request, "format", "version"))
    return export_cases(actor, dataset, query)


def _preview(request: HttpRequest, dataset: Dataset, context: dict[str, object]) -> Preview:
    """Reads the uploaded file, and returns what it would import.

    It fills `context` step by step, so that the page keeps its reading options when the file is refused.
    """
    upload = request.FILES.get("file")
    file_name = upload.name if upload and upload.name else ""
    posted = request.POST.copy()
    posted["file_name"] = file_name
    options = form.reading_options(posted)
    context |= {
        "file_name": file_name,
        "reading": options,
        "separators": SEPARATORS,
        "header_rows": range(1, ROWS_BEFORE_THE_HEADER + 1),
        "encodings": ENCODINGS,
    }
    table = read_upload(dataset, request.FILES, Mapping.parse(options))
    # The layout is a hash of the columns and the preset. The roles that the user chose hold only while it is the same.
    layout = form.layout_of(table, options.get("preset"))
    roles = form.posted_roles(posted, table) if posted.get("layout") == layout else {}
    try:
        mapping = Mapping.parse(options | roles)
    except Invalid as refusal:
        # Only the pattern that extracts the expected output from its cell can be wrong. The other choices are kept.
        context["problem"] = refusal.message
        mapping = Mapping.parse(options | roles | {"expectedExtract": None})
    preview = preview_table(table, mapping, dataset.case_names(), scoring_of(dataset), dataset.workspace_id)
    context |= {
        "preview": preview,
        "sheets": table.sheets,
        "flagged": form.flagged_rows(preview),
        "layout": layout,
        "extract": posted.get("extract", "") if roles else "",
        "columns": form.column_choices(preview),
        "role_labels": form.ROLE_LABELS,
        "presets": PRESETS,
        "bad_rows": len({row for row, _ in preview.faults}),
        "unsupported": list(dict.fromkeys(check for _, check in preview.unsupported)),
    }
    return preview
