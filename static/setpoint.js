// The behaviour that pages ask for through data-* attributes. The content security policy allows no inline script.
"use strict";

const find = (selector) => document.querySelector(selector);
const findAll = (selector) => [...document.querySelectorAll(selector)];

// Listens on the document, so that it also works for elements that htmx adds later.
function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// Live updates

// An update changes only what differs, and leaves alone what the user has opened, ticked or typed.
const INPUT_ATTRIBUTES = ["value", "checked", "selected"];

// form-fields.js adds each field whose text the server has seen, while the reply is shown. The reply may replace it.
const answeredFields = new Set();

function holdsUserInput(element) {
  const isBeingTypedIn = element === document.activeElement && !answeredFields.has(element);
  return isBeingTypedIn || Boolean(element.closest("[data-keep]"));
}

Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name, element) => {
  if (name === "open") return false;
  if (INPUT_ATTRIBUTES.includes(name)) return !holdsUserInput(element);
  return true;
};

function refresh() {
  htmx.trigger("#refresh", "refresh");
}

// The server sends these two events in the HX-Trigger header.
document.addEventListener("changed", refresh);
document.addEventListener("dismiss", () => find("#dialog").close());

// Links and filters that change the address without loading a new page

const SEARCH_DELAY_MS = 200;
let shownQuery = location.search;
let filterTimer;

function showInPlace(url, { replace = false } = {}) {
  if (replace) {
    history.replaceState(null, "", url);
  } else {
    history.pushState(null, "", url);
  }
  shownQuery = location.search;
  refresh();
}

addEventListener("popstate", () => {
  if (location.search !== shownQuery) location.reload();
});

on("click", "a[data-in-place]", (link, event) => {
  const opensElsewhere = event.metaKey || event.ctrlKey || event.shiftKey;
  if (opensElsewhere || !find("#refresh")) return;
  event.preventDefault();
  showInPlace(link.href);
});

function applyFilters(form, { replace }) {
  const url = new URL(location);
  for (const [name, value] of new FormData(form)) {
    if (value) {
      url.searchParams.set(name, value);
    } else {
      url.searchParams.delete(name);
    }
  }
  url.searchParams.delete("page");
  showInPlace(url, { replace });
}

// Typing in a search box waits for a pause, and adds no entry to the browser's history.
on("input", "form[data-filters]", (form, event) => {
  clearTimeout(filterTimer);
  const isSearch = event.target.type === "search";
  const delay = isSearch ? SEARCH_DELAY_MS : 0;
  filterTimer = setTimeout(() => applyFilters(form, { replace: isSearch }), delay);
});

on("submit", "form[data-filters]", (form, event) => {
  event.preventDefault();
  applyFilters(form, { replace: false });
});

// Details that load when they are opened

// The address in `data-loads` gives the content of a part of a <details> element.
const requestedParts = new WeakSet();

function loadOpenDetails() {
  for (const part of findAll("details[open] > [data-loads]")) {
    if (requestedParts.has(part)) continue;
    requestedParts.add(part);
    htmx.ajax("GET", part.dataset.loads, { source: part, target: part, swap: "innerHTML" });
  }
}

// The toggle event does not bubble.
document.addEventListener("toggle", loadOpenDetails, { capture: true });
on("htmx:afterSettle", "#live", loadOpenDetails);

// After a failure the part still has its link, and opening it again is another try.
on("htmx:afterRequest", "[data-loads]", (part, event) => {
  if (event.target !== part || event.detail.successful) return;
  part.parentElement.addEventListener("toggle", () => requestedParts.delete(part), { once: true });
});

// A live update keeps what was loaded, unless the part's address has changed.
Idiomorph.defaults.callbacks.beforeNodeMorphed = (shown, updated) => {
  if (!requestedParts.has(shown)) return true;
  if (shown.dataset.loads === updated.dataset?.loads) return false;
  requestedParts.delete(shown);
  return true;
};

// A link to a span opens it. The server knows on which page of a long trace it is.
function showLinkedSpan() {
  const trace = find("#trace[data-job-url]");
  if (!trace || !location.hash.startsWith("#span-")) return;
  const encodedId = location.hash.slice("#span-".length);
  const span = document.getElementById(`span-${decodeURIComponent(encodedId)}`);
  const wasAskedFor = new URLSearchParams(location.search).get("span") === decodeURIComponent(encodedId);
  if (span) {
    span.open = true;
  } else if (!wasAskedFor) {
    location.replace(`${trace.dataset.jobUrl}?span=${encodedId}${location.hash}`);
  }
}

addEventListener("hashchange", showLinkedSpan);
addEventListener("DOMContentLoaded", showLinkedSpan);

// Tables

on("click", "tbody tr", (row, event) => {
  const clickedControl = event.target.closest("a, button, input, select, label, summary");
  const selectedText = String(getSelection());
  if (clickedControl || selectedText) return;
  row.querySelector("[data-row-link]")?.click();
});

on("change", "[data-tick-all]", (headerCheckbox) => {
  const table = headerCheckbox.closest("table");
  for (const checkbox of table.querySelectorAll("[data-tick]")) {
    checkbox.checked = headerCheckbox.checked;
  }
});

// Forms

function confirmSubmit(event) {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (!question || confirm(question)) return;
  event.preventDefault();
  event.stopPropagation();
}

// The capture phase comes first, so the user can cancel before htmx sends the form.
document.addEventListener("submit", confirmSubmit, { capture: true });

// In a textarea of one row, Enter submits the form, as in a text field. Shift and Enter make a line break.
on("keydown", "textarea[rows='1']", (textarea, event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  textarea.form?.querySelector("button:not([type=button])")?.click();
});

// Choosing the same file again, after correcting it, must count as a change.
on("click", "[data-clear-on-click]", (input) => {
  input.value = "";
});

on("change", "form[data-submit-on-change]", (form, event) => {
  if (event.target.value) form.requestSubmit();
});

// Dialogs

function focusFirstField(dialog) {
  dialog.querySelector("input:not([type=hidden]), select, textarea")?.focus();
}

on("htmx:afterSwap", "#dialog", (dialog) => {
  if (dialog.open) return;
  dialog.showModal();
  focusFirstField(dialog);
});

on("click", "dialog [data-close]", (button, event) => {
  event.preventDefault();
  button.closest("dialog").close();
});

// Menus, tabs and the Copy button

on("click", ".nav-toggle", (button) => {
  const wasExpanded = button.ariaExpanded === "true";
  button.ariaExpanded = String(!wasExpanded);
});

document.addEventListener("click", (event) => {
  for (const menu of findAll("details.menu[open]")) {
    if (!menu.contains(event.target)) menu.open = false;
  }
});

// On a narrow screen the row of tabs scrolls sideways, and the current tab could start out of sight.
const SPACE_BEFORE_CURRENT_TAB_PX = 120;
const currentTab = find(".tabs [aria-current=page]");
if (currentTab) currentTab.parentElement.scrollTo(currentTab.offsetLeft - SPACE_BEFORE_CURRENT_TAB_PX, 0);

on("click", "[data-copy]", async (button) => {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  await navigator.clipboard?.writeText(source.textContent);
});

// Error messages

const TOAST_DURATION_MS = 8000;
let toastTimer;

function toast(message) {
  find("#toast > div").textContent = message;
  find("#toast").showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => find("#toast").hidePopover(), TOAST_DURATION_MS);
}

// A browser refuses to read or send a file that has changed on disk since it was chosen.
async function changedFileIn(element) {
  const files = [...element.querySelectorAll("input[type=file]")].flatMap((input) => [...input.files]);
  for (const file of files) {
    try {
      await file.slice(0, 1).arrayBuffer();
    } catch {
      return file;
    }
  }
  return null;
}

document.addEventListener("htmx:sendError", async (event) => {
  const file = await changedFileIn(event.target);
  if (file) {
    toast(`${file.name} has changed on disk. Choose it again: your other choices are kept.`);
  } else {
    toast("The server cannot be reached.");
  }
});

document.addEventListener("htmx:responseError", (event) => {
  const request = event.detail.xhr;
  const hasMessage = request.getResponseHeader("Content-Type")?.startsWith("text/plain");
  if (hasMessage) {
    toast(request.responseText);
  } else {
    toast(`The request failed (HTTP ${request.status}). Reload the page and try again.`);
  }
});

// Keyboard shortcuts

const OPEN_ROW_LINK = "tr[aria-current=true] [data-row-link]";

function moveToRow(step) {
  const links = findAll("[data-row-link]");
  const currentLink = links.includes(document.activeElement) ? document.activeElement : find(OPEN_ROW_LINK);
  const nextLink = links[links.indexOf(currentLink) + step];
  if (!nextLink) return;
  nextLink.focus();
  if (find(".panel")) nextLink.click();
}

function closePanel() {
  find(OPEN_ROW_LINK)?.focus();
  find(".panel [data-close]")?.click();
}

const GLOBAL_SHORTCUTS = {
  j: () => moveToRow(1),
  k: () => moveToRow(-1),
  "/": () => find("input[type=search]")?.focus(),
  "?": () => find("#keys").showModal(),
  Escape: closePanel,
};

// A page adds a shortcut with `data-key`, on a button or on an element that holds a textarea.
function pageShortcut(event) {
  if (event.repeat) return null;
  const element = findAll("[data-key]").find((candidate) => candidate.dataset.key === event.key);
  if (!element) return null;
  if (element.matches("button")) return () => element.click();
  return () => element.querySelector("textarea").focus();
}

document.addEventListener("keydown", (event) => {
  if (event.metaKey || event.ctrlKey || event.altKey) return;
  if (find("dialog[open]") || !find("#keys")) return;
  const shortcut = GLOBAL_SHORTCUTS[event.key] ?? pageShortcut(event);
  if (!shortcut) return;
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  event.preventDefault();
  shortcut();
});
