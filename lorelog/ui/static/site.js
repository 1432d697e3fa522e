// Every page works without this. It adds searching as you type, live regions, local times and keys.

const lost = document.getElementById("lost");
const announcer = Object.assign(document.createElement("p"), { className: "unseen", role: "status" });
document.querySelector("main").append(announcer);

// Times come in the service's zone, and the browser may be in another.
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DAY = { day: "numeric", month: "short", year: "numeric" };
const STYLES = { clock: CLOCK, day: DAY, full: { ...DAY, ...CLOCK, timeZoneName: "short" } };
const FORMATS = Object.fromEntries(
  Object.entries(STYLES).map(([name, style]) => [name, new Intl.DateTimeFormat(undefined, style)]),
);
function localise(region) {
  for (const time of region.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    time.title = FORMATS.full.format(moment);
    if (time.dataset.style) time.textContent = FORMATS[time.dataset.style].format(moment);
  }
}
localise(document);

// Replaces an element with the one that the page at `url` has under its ID.
async function reload(id, url, signal) {
  try {
    const reply = await fetch(url, { signal });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById(id);
    if (!fresh) return location.assign(url);
    lost.hidden = true;
    localise(fresh);
    const stale = document.getElementById(id);
    if (!stale.isEqualNode(fresh)) stale.replaceWith(fresh);
    return fresh;
  } catch (error) {
    if (error.name !== "AbortError") lost.hidden = false;
  }
}

// <form data-live="ID"> shows its results in that element as it is filled in.
for (const form of document.querySelectorAll("form[data-live]")) {
  let timer, asking;
  const ask = async () => {
    asking?.abort();
    asking = new AbortController();
    const url = new URL(location.pathname, location);
    url.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const fresh = await reload(form.dataset.live, url, asking.signal);
    if (!fresh) return;
    history.replaceState(null, "", url);
    announcer.textContent = fresh.dataset.says ?? "";
  };
  for (const name of ["input", "submit"]) {
    form.addEventListener(name, (event) => {
      event.preventDefault();
      clearTimeout(timer);
      timer = setTimeout(ask, name === "input" && event.target.type === "search" ? 120 : 0);
    });
  }
}

// An element with an ID and data-refresh is kept current, unless someone is using it.
setInterval(() => {
  for (const region of document.hidden ? [] : document.querySelectorAll("[data-refresh]")) {
    const isInUse = region.matches(":focus-within") || region.querySelector("[open], :popover-open");
    if (!isInUse && getSelection().isCollapsed) reload(region.id, location.href);
  }
}, 3000);

// <form data-draft> is not left by accident once it has been changed.
let isDirty = false;
document.addEventListener("input", (event) => (isDirty ||= !!event.target.closest("[data-draft]")));
document.addEventListener("click", (event) => (isDirty &&= !event.target.closest("[data-draft] a")));
addEventListener("beforeunload", (event) => isDirty && event.preventDefault());

// A change is sent once, and its button shows that it is under way.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  isDirty = false;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
});
addEventListener("pageshow", () => document.querySelectorAll("form").forEach((f) => (f.ariaBusy = null)));

// `/` goes to the search box, and the arrows walk from there through the results.
document.addEventListener("keydown", (event) => {
  const box = document.querySelector("input[type=search]");
  if (!box || event.ctrlKey || event.metaKey || event.altKey) return;
  const stops = [box, ...document.querySelectorAll("#results a.title")];
  const place = stops.indexOf(event.target);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const isTyping = event.target.matches("input, textarea, select");
  const next = event.key === "/" && !isTyping ? box : place >= 0 && step && stops[place + step];
  if (next) {
    event.preventDefault();
    next.focus();
  }
});

// A form's answer becomes an ordinary page, so that Back and Reload do not send the form again.
history.replaceState(null, "", location.href);

// A list is scrolled to where it was when a link or a change leads back to it.
const listKey = () => `scroll ${location.pathname}${location.search}`;
if (document.querySelector("[data-keep-scroll]")) {
  if (location.hash === "#back") scrollTo(0, sessionStorage.getItem(listKey()));
  addEventListener("pagehide", () => sessionStorage.setItem(listKey(), scrollY));
}

// <input data-all> ticks or clears every box of its form.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-all]")) return;
  for (const box of target.form.querySelectorAll("[type=checkbox]")) box.checked = target.checked;
});
