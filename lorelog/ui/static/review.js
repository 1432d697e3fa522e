// One key decides the note that has the focus and goes on to the next, and `u` takes that back.

const form = document.getElementById("queue");
const notes = [...document.querySelectorAll(".note")];
const decided = [];
const goOnFrom = (note) => (notes[notes.indexOf(note) + 1] ?? form.querySelector("button")).focus();
notes[0]?.focus({ preventScroll: true });

form?.addEventListener("keydown", (event) => {
  const note = event.target.closest(".note");
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches(".wording")) {
    if (event.key !== "Enter") return;
    goOnFrom(note);
  } else if (event.key === "u" && decided.length) {
    const before = decided.pop();
    before.checked = true;
    before.closest(".note").focus();
  } else {
    const choice = note?.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
    if (!choice) return;
    decided.push(note.querySelector(":checked"));
    choice.click();
    if (choice.value === "edit") note.querySelector(".wording").select();
    else if (choice.value !== "write") goOnFrom(note);
    else if (decided.at(-1) === choice) goOnFrom(note); // The first press has shown the diff.
  }
  event.preventDefault();
});
