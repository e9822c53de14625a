// Edits stay in the browser's storage until the server has saved them. Any tab may send one, as the
// server applies each id once. Each is kept as { key, slide, edit, made, due, failed, conflict }.

import { rerun } from "./rerun.js";

const PREFIX = "erlens-edit ";
const RETRY_MS = 1500;
const PATIENCE_MS = 30000;
const changes = new EventTarget();
let timer;
let sending = Promise.resolve();

const read = (key) => JSON.parse(localStorage.getItem(key));

export const newId = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

export function allEdits() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  return keys.map(read).filter(Boolean).sort((a, b) => a.made - b.made);
}

// One that met a newer value waits for the user's choice instead.
export const waitingEdits = () => allEdits().filter((kept) => !kept.conflict);

export function onChange(listener, signal) {
  changes.addEventListener("change", listener, { signal });
}

function changed() {
  const waiting = waitingEdits();
  document.documentElement.toggleAttribute("data-saving", waiting.some((kept) => !kept.failed));
  clearTimeout(timer);
  if (waiting.length) timer = setTimeout(sendDue, Math.min(...waiting.map((kept) => kept.due)) - Date.now());
  changes.dispatchEvent(new Event("change"));
}

function write(kept) {
  localStorage.setItem(kept.key, JSON.stringify(kept));
  changed();
}

// It takes the place of an unsent edit of the same field.
export function keep(slide, edit, delay = 0) {
  const id = newId();
  const key = `${PREFIX}${slide} ${edit.field ?? id}`;
  const made = (allEdits().at(-1)?.made ?? 0) + 1;
  const { failed, conflict } = read(key) ?? {};
  write({ key, slide, edit: { ...edit, id }, made, due: Date.now() + delay, failed, conflict });
}

export function discard({ key }) {
  localStorage.removeItem(key);
  changed();
}

function request({ slide, edit }, options) {
  const body = JSON.stringify(edit, (_, value) => value?.toWellFormed?.() ?? value);
  return fetch(`/slides/${slide}/edits`, { method: "PUT", body, ...options }).catch(() => null);
}

async function send(kept) {
  const response = await request(kept, { signal: AbortSignal.timeout(PATIENCE_MS) });
  const conflict = response?.status === 409 && (await response.json().catch(() => null));
  // A slide that has been removed has nowhere to save it.
  const done = response?.ok || response?.status === 410;
  const now = read(kept.key);
  if (done) rerun();
  if (now?.edit.id !== kept.edit.id) return done;
  if (done) discard(kept);
  else write({ ...now, conflict, failed: !conflict });
  return done;
}

function sendDue() {
  return (sending = sending.then(async () => {
    // A slide's regions go in the order they were drawn and erased, so one that fails stops the rest.
    const stopped = new Set();
    for (const { key } of waitingEdits()) {
      const kept = read(key);
      if (!kept || kept.conflict) continue;
      const queue = kept.edit.field ? key : kept.slide;
      const due = kept.due <= Date.now();
      if (due && !stopped.has(queue) && (await send(kept))) continue;
      stopped.add(queue);
      const left = read(key);
      if (due && left?.edit.id === kept.edit.id) write({ ...left, due: Date.now() + RETRY_MS, failed: !left.conflict });
    }
    changed();
  }).catch(reportError));
}

export function saveNow() {
  for (const kept of waitingEdits()) write({ ...kept, due: 0 });
  return sendDue();
}

addEventListener("storage", ({ key, newValue }) => {
  if (!key?.startsWith(PREFIX)) return;
  if (newValue === null) rerun();
  changed();
});
document.addEventListener("visibilitychange", () => document.hidden && saveNow());
// These requests outlive the page. Their answers are lost, so the next page sends them again.
addEventListener("pagehide", () => {
  for (const kept of waitingEdits().filter(({ edit }) => edit.field)) {
    write({ ...kept, due: 0 });
    request(kept, { keepalive: true });
  }
});
saveNow();
