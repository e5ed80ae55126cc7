// The pages work without this. It adds copying, refreshing in place, and opening a moment by a click.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function showButtons() {
  for (const button of all("button[hidden]")) button.hidden = false;
}

// The clipboard's API exists only on HTTPS and on localhost, so other addresses get the older command.
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const holder = Object.assign(document.createElement("textarea"), { value: text, className: "offscreen" });
  document.body.append(holder);
  holder.select();
  const copied = document.execCommand("copy");
  holder.remove();
  if (!copied) throw new Error("The browser refused to copy.");
}

async function copyFix(button) {
  const source = button.closest(".fix").querySelector(`[data-text="${button.dataset.copy}"]`);
  button.dataset.label ??= button.textContent;
  button.setAttribute("aria-live", "polite");
  try {
    await copy(source.textContent);
    button.textContent = "Copied";
  } catch {
    source.closest("details")?.setAttribute("open", "");
    button.textContent = "Not copied: select the text";
  }
  button.focus();
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
}

function openMoment(plot, x) {
  const { moments, start, end } = plot.closest("[data-moments]").dataset;
  const box = plot.getBoundingClientRect();
  const address = new URL(moments, location.origin);
  address.searchParams.set("at", new Date(Number(start) + ((end - start) * (x - box.left)) / box.width).toISOString());
  location.assign(address);
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-copy]");
  const plot = event.target.closest("[data-moments] .plot");
  if (button) copyFix(button);
  else if (plot && !event.target.closest("a")) openMoment(plot, event.clientX);
});

document.addEventListener("submit", (event) => {
  const button = event.target.querySelector("[data-busy]");
  if (button) Object.assign(button, { textContent: button.dataset.busy, disabled: true });
  // If the browser stops loading, the form can be sent again. Its ticket keeps that from running twice.
  if (button) setTimeout(() => (button.disabled = false), 10_000);
});

// A page that the back button restores has old figures, and a form that has been sent already.
addEventListener("pageshow", (event) => event.persisted && location.reload());

// Returns a function that finds an element's counterpart once the content has been replaced.
function bookmark(element) {
  const holder = element.parentElement.closest("[id]");
  const position = all(element.tagName, holder).indexOf(element);
  return () => {
    const newHolder = document.getElementById(holder.id);
    return newHolder && all(element.tagName, newHolder)[position];
  };
}

function replaceContent(live, fresh) {
  const opened = all("details[open]", live).map(bookmark);
  // The new plan may be another, so a consent to lose data is asked for again.
  const typed = all("input:not([type=hidden]):not([name=accept_data_loss])", live).map((input) => [bookmark(input), input.value]);
  const focused = live.contains(document.activeElement) && bookmark(document.activeElement);
  live.replaceChildren(...fresh.childNodes);
  showButtons();
  for (const find of opened) find()?.setAttribute("open", "");
  for (const [find, value] of typed) Object.assign(find() ?? {}, { value });
  if (focused) focused()?.focus({ preventScroll: true });
}

// Old content must never pass for new, so a refresh that fails or is overdue says so and greys the content.
function keepFresh(live) {
  const [age, stale, pause] = ["age", "stale", "pause"].map((id) => document.getElementById(id));
  const interval = live.dataset.seconds * 1000;
  const timeOfReading = () => Date.now() - document.getElementById("read-at").dataset.age;
  let readAt = timeOfReading();
  let triedAt = Date.now();
  let failure = "";
  let isFetching = false;
  let isPaused = false;

  async function refresh() {
    isFetching = true;
    try {
      const address = location.origin + location.pathname + location.search;
      const reply = await fetch(address, { signal: AbortSignal.timeout(interval) });
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      const fresh = page.getElementById("live");
      if (fresh) {
        replaceContent(live, fresh);
        document.getElementById("read-at").replaceWith(page.getElementById("read-at"));
        document.title = page.title;
        readAt = timeOfReading();
      }
      failure = fresh ? "" : (page.querySelector(".problem")?.textContent ?? `The server answered ${reply.status}.`);
    } catch {
      failure = "masthand does not answer.";
    }
    triedAt = Date.now();
    isFetching = false;
    showAge();
  }

  function showAge() {
    const seconds = Math.floor((Date.now() - readAt) / 1000);
    const isStale = failure !== "" || Date.now() - readAt > 3 * interval;
    const warning = `This page is out of date. ${failure}`;
    age.textContent = seconds < 120 ? `${seconds} s ago` : `${Math.floor(seconds / 60)} min ago`;
    if (stale.textContent !== warning) stale.textContent = warning;
    stale.hidden = !isStale;
    live.classList.toggle("stale", isStale);
    if (isStale) document.title = "OUT OF DATE · masthand";
  }

  pause.addEventListener("click", () => {
    isPaused = !isPaused;
    pause.setAttribute("aria-pressed", isPaused);
  });
  setInterval(() => {
    // Replacing text that someone is selecting would take it from under their hand.
    const isSelecting = !getSelection().isCollapsed && live.contains(getSelection().anchorNode);
    // A plan must not change under someone who is typing their consent to it.
    const isApproving = all("[name=accept_data_loss]", live).some((input) => input.value || input === document.activeElement);
    if (Date.now() - triedAt >= interval && !isFetching && !isPaused && !isSelecting && !isApproving) refresh();
    showAge();
  }, 1000);
  showAge();
}

showButtons();
all("#live").forEach(keepFresh);
