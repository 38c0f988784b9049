// Uploads an image or a PDF as soon as it is chosen, and puts it into the form. It needs setpoint.js.
//
//   data-upload   on a file input: the address to upload to. In the same .takes-file, a hidden input that has
//                 data-redraw gets the file's id, or else the textarea last used gets a reference at its caret.
"use strict";

async function uploadFile(chooser) {
  const body = new FormData();
  body.append("file", chooser.files[0]);
  const headers = { "X-CSRFToken": chooser.form.elements.csrfmiddlewaretoken.value };
  let reply;
  try {
    const response = await fetch(chooser.dataset.upload, { method: "POST", headers, body, redirect: "error" });
    reply = await response.json();
  } catch {
    throw new Error("The file was not uploaded. Check that you are still signed in and that it has at most 20 MiB.");
  }
  if (!reply.id) throw new Error(reply.message);
  return reply.id;
}

let lastTextarea = null;

on("focusin", ".takes-file textarea", (textarea) => {
  lastTextarea = textarea;
});

function putFileInto(place, id) {
  const hiddenInput = place.querySelector("input[type=hidden][data-redraw]");
  const textarea = place.contains(lastTextarea) ? lastTextarea : place.querySelector("textarea");
  if (hiddenInput) {
    hiddenInput.value = id;
  } else {
    textarea.setRangeText(`{"$file": "${id}"}`, textarea.selectionStart, textarea.selectionEnd, "end");
    textarea.focus();
  }
  for (const type of ["input", "change"]) {
    (hiddenInput ?? textarea).dispatchEvent(new Event(type, { bubbles: true }));
  }
}

on("change", "input[data-upload]", async (chooser) => {
  if (!chooser.files.length) return;
  const form = chooser.form;
  form.inert = true; // so that it cannot be saved without the file
  try {
    const id = await uploadFile(chooser);
    form.inert = false;
    putFileInto(chooser.closest(".takes-file"), id);
  } catch (error) {
    form.inert = false;
    toast(error.message);
  }
  chooser.value = "";
});
