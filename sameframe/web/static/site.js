// What every page shares: live updates, corrections with undo, and their keys.

const POLL_MS = 1500;
const TIMED_POLLS = 3; // a page of rates is stale after this many, whatever has happened
const NOTICE_MS = 4000;
const DONE = { same: "Marked the same", different: "Marked different", original: "Made the original" };

const main = document.querySelector("main");
const notice = document.querySelector("#notice");
const languages = new Intl.DisplayNames(["en"], { type: "language" });
let noticeTimer, shown, busy = false;

export function say(text) {
  Object.assign(notice, { textContent: text, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), NOTICE_MS);
}

export async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer");
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export const post = (path, body) =>
  ask(path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });

// Gives a function that fills `target` from `load`. One request runs at a time, and the last
// call is always answered, so a dragged slider neither floods the server nor ends on a stale view.
export function filler(target, load) {
  let running = false, again = false;
  return async () => {
    again = true;
    if (running) return;
    target.ariaBusy = running = true;
    while (again) {
      again = false;
      try {
        target.innerHTML = await (await load()).text();
        dress();
      } catch (error) {
        target.replaceChildren(Object.assign(document.createElement("p"), { className: "empty fault", textContent: error.message }));
      }
    }
    target.ariaBusy = running = false;
  };
}

export function onDial(moved) {
  const dial = document.querySelector("#tolerance");
  dial.addEventListener("input", () => {
    document.querySelector(".dial output").value = dial.value;
    moved();
  });
  return dial;
}

async function show(address = location.href) {
  const page = new DOMParser().parseFromString(await (await ask(address)).text(), "text/html");
  const fresh = page.querySelector("main");
  Object.assign(main.dataset, fresh.dataset);
  history.replaceState(null, "", address);
  if (fresh.innerHTML === shown) return dress();
  const focused = main.contains(document.activeElement) && document.activeElement.getAttribute("href");
  shown = fresh.innerHTML;
  main.replaceChildren(...fresh.childNodes);
  if (focused) main.querySelector(`a[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  dress();
}

// Each entry has the corrections that take one back, and the page that it was made on.
const undos = {
  all: () => JSON.parse(sessionStorage.undos ?? "[]"),
  save: (list) => (sessionStorage.undos = JSON.stringify(list.slice(-100))),
  last: () => undos.all().findLast((undo) => new URL(undo.address).pathname === location.pathname),
};

function dress() {
  for (const chip of document.querySelectorAll("[data-language]")) {
    try {
      chip.textContent = languages.of(chip.dataset.language);
    } catch {} // not a language tag, so it stays as it was given
  }
  const button = document.querySelector("#undo");
  if (button && undos.last()) button.disabled = button.hidden = false;
  else if (button) button.disabled = true;
}

async function correct({ action, video, other }) {
  const body = { action, video_id: JSON.parse(video), other: JSON.parse(other) };
  const { undo } = await (await post("/api/corrections", body)).json();
  undos.save([...undos.all(), { steps: undo, address: location.href, at: Date.now() }]);
  await show();
  say(DONE[action]);
}

async function undo() {
  const { steps, address, at } = undos.last();
  undos.save(undos.all().filter((each) => each.at !== at));
  for (const step of steps) await post("/api/corrections", step);
  await show(address);
  say("Undone");
}

async function clear(channel) {
  await post("/api/channels/clear", { channel_id: JSON.parse(channel) });
  await show();
  say("Flag cleared");
}

function work(control) {
  if (control.dataset.action) return () => correct(control.dataset);
  if (control.dataset.clear) return () => clear(control.dataset.clear);
  if (control.id === "undo") return undo;
  if (control.dataset.key) return () => show(control.href);
}

main.addEventListener("click", async (event) => {
  const control = event.target.closest("button, a");
  const task = control && work(control);
  if (!task) return;
  event.preventDefault();
  if (busy) return; // a second key must not rule on a pair that is not yet on the screen
  busy = true;
  await task().catch((error) => say(error.message));
  busy = false;
});

addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  main.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`)?.click();
});

async function keepLive() {
  for (let polls = 1; ; polls++) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden) continue;
    try {
      const stale = main.dataset.pulse ? (await (await ask("/pulse")).text()) !== main.dataset.pulse : polls % TIMED_POLLS === 0;
      if (stale) await show();
    } catch (error) {
      say(error.message);
    }
  }
}

shown = main.innerHTML;
dress();
if (main.dataset.pulse || main.querySelector("[data-timed]")) keepLive();
