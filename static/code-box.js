// Makes a textarea with `data-code` keep its indentation. It needs setpoint.js.
"use strict";

const INDENT = "    ";

// Unlike setting the value, this command keeps the browser's undo history and sends an input event.
function typeOverSelection(text) {
  document.execCommand(text ? "insertText" : "delete", false, text);
}

function startOfLine(box) {
  return box.value.slice(0, box.selectionStart).lastIndexOf("\n") + 1;
}

function textBeforeCaret(box) {
  return box.value.slice(startOfLine(box), box.selectionStart);
}

function beginIndentedLine(box) {
  const before = textBeforeCaret(box);
  const indentation = before.match(/^[ \t]*/)[0];
  const opensBlock = before.trimEnd().endsWith(":");
  typeOverSelection(`\n${indentation}${opensBlock ? INDENT : ""}`);
}

// Changes each line from the selection's first up to its end, and keeps those lines selected.
function changeSelectedLines(box, change) {
  const start = startOfLine(box);
  const hadSelection = box.selectionStart !== box.selectionEnd;
  const lineBreak = box.value.indexOf("\n", hadSelection ? box.selectionEnd - 1 : box.selectionEnd);
  const end = lineBreak === -1 ? box.value.length : lineBreak;
  const lines = box.value.slice(start, end);
  const changed = lines.split("\n").map(change).join("\n");
  if (changed === lines) return;
  const caret = Math.max(start, box.selectionStart + changed.length - lines.length);
  box.setSelectionRange(start, end);
  typeOverSelection(changed);
  if (hadSelection) box.setSelectionRange(start, start + changed.length);
  else box.setSelectionRange(caret, caret);
}

const indent = (line) => INDENT + line;
const outdent = (line) => line.replace(/^( {1,4}|\t)/, "");

// Tab indents only once the user has clicked or typed in the box, so that tabbing through a form passes over it.
let boxBeingEdited = null;
on("focusout", "textarea[data-code]", () => (boxBeingEdited = null));
on("click", "textarea[data-code]", (box) => (boxBeingEdited = box));

function handleCodeKey(event) {
  const box = event.target;
  if (!box.matches?.("textarea[data-code]") || box.readOnly) return;
  if (event.isComposing || event.metaKey || event.ctrlKey || event.altKey || event.key === "Shift") return;
  const isBeingEdited = box === boxBeingEdited;
  if (!isBeingEdited && (event.key === "Tab" || event.key === "Escape")) return;
  boxBeingEdited = event.key === "Escape" ? null : box;

  const hasSelection = box.selectionStart !== box.selectionEnd;
  if (event.key === "Escape") event.stopPropagation(); // The first Escape closes no dialog.
  else if (event.key === "Enter") beginIndentedLine(box);
  else if (event.key === "Tab" && event.shiftKey) changeSelectedLines(box, outdent);
  else if (event.key === "Tab" && hasSelection) changeSelectedLines(box, indent);
  else if (event.key === "Tab") typeOverSelection(INDENT);
  else if (event.key === "Backspace" && !hasSelection && /^( {4})+$/.test(textBeforeCaret(box))) {
    box.setSelectionRange(box.selectionStart - INDENT.length, box.selectionStart);
    typeOverSelection("");
  } else return;
  event.preventDefault();
}

document.addEventListener("keydown", handleCodeKey, { capture: true });
