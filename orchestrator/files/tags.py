"""The template tag that shows the files to which a value refers."""

from django import template
from django.template import Context
from django.template.loader import render_to_string

from orchestrator.files.models import StoredFile
from orchestrator.text.file_references import file_ids_in

register = template.Library()

MOST_FILES_SHOWN = 20
MOST_PAGE_LINKS = 20


@register.simple_tag(takes_context=True)
def files_in(context: Context, value: object) -> str:
    file_ids = file_ids_in(value)
    if not file_ids:
        return ""
    shown_ids = file_ids[:MOST_FILES_SHOWN]
    stored = {str(file.id): file for file in context["actor"].rows(StoredFile).filter(id__in=shown_ids)}
    files = [stored[file_id] for file_id in shown_ids if file_id in stored]
    values = {
        "files": [(file, _further_pages(file)) for file in files],
        "missing": len(shown_ids) - len(files),
        "not_shown": len(file_ids) - len(shown_ids),
    }
    return render_to_string("orchestrator/files/shown.html", values)


def _further_pages(file: StoredFile) -> range:
    return range(2, min(file.pages or 0, MOST_PAGE_LINKS) + 1)
