// Reordering by drag, and ticking rows.
"use strict";

function enableDragging() {
  const body = find("tbody[data-sortable]");
  if (!body || Sortable.get(body)) return;
  Sortable.create(body, {
    handle: ".grip",
    forceFallback: true, // the browser's own dragging does not work by touch
    onEnd({ item, oldIndex, newIndex }) {
      if (oldIndex === newIndex) return;
      const next = item.nextElementSibling;
      const values = next ? { before: next.dataset.id } : { after: item.previousElementSibling.dataset.id };
      htmx.ajax("POST", item.dataset.actions, { source: item, values, swap: "none" }).finally(refresh);
    },
  });
}
enableDragging();
document.addEventListener("htmx:afterSettle", enableDragging);

// Unsaved evaluators are easy to scroll away from and forget.
on("input", "#evaluators", (form, event) => event.target.closest(".trial") || (form.dataset.dirty = ""));
const hasUnsaved = () => find("#evaluators[data-dirty]");
addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());
on("htmx:beforeRequest", "#dataset-heading, #bulk", (_, event) => {
  if (!hasUnsaved()) return;
  event.preventDefault();
  toast("The evaluators have changes that are not saved. Save them first, or reload the page to drop them.");
  hasUnsaved().scrollIntoView();
});
