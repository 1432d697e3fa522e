// Marks what has been edited, and keeps it as this session's draft, so that leaving loses nothing.

const form = document.getElementById("settings");
let sending = null;
let isKept = true;

function mark() {
  const data = new FormData(form);
  let count = 0;
  for (const row of form.querySelectorAll(".setting")) {
    const name = row.querySelector("label").htmlFor;
    const isTyped = data.has(name) && data.getAll(name).at(-1) !== data.get(`was:${name}`);
    count += row.classList.toggle("edited", isTyped || data.getAll("reset").includes(name));
  }
  const pending = document.getElementById("pending");
  if (pending) pending.textContent = count ? `${count} unsaved change${count > 1 ? "s" : ""}` : "";
}

// One request at a time, so that an older draft cannot arrive after a newer one.
async function keep() {
  let sent;
  const draft = () => new URLSearchParams(new FormData(form));
  while (String(sent) !== String(draft())) {
    sent = draft();
    const request = { method: "POST", body: sent, redirect: "manual", keepalive: true };
    isKept = await fetch("/ui/settings/draft", request).then((reply) => reply.type === "opaqueredirect", () => false);
  }
  sending = null;
}

mark();
form.addEventListener("input", () => {
  mark();
  sending ??= keep();
});
form.addEventListener("submit", (event) => {
  if (!sending) return void (isKept = true);
  event.preventDefault();
  event.stopPropagation();
  sending.then(() => form.requestSubmit(event.submitter));
});
addEventListener("beforeunload", (event) => isKept || event.preventDefault());
