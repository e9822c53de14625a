// A button acts on what the screen shows. The server made it before the latest entry, so its click
// is held until that entry has arrived and the button has been made again.

import { saveNow, waitingEdits } from "./outbox.js";
import { connected, idle, rerun, rerunning, upToDate } from "./rerun.js";

const INPUTS = ".stTextInput, .stTextArea, .stNumberInput, .stSelectbox, .stMultiSelect, .stButtonGroup, .stCheckbox, .stRadio, .stSlider";
// A form sends its entries with its button, and running the whole page would close a dialog.
const APART = ".stForm, .stDialog";
let entered = false;
let holding = false;
let releasing = false;

const nameOf = (button) => `${button.closest(".stElementContainer").className.match(/st-key-\S+/)} ${button.textContent}`;
// A help text puts a second, hidden copy beside a button.
const buttons = () => [...document.querySelectorAll(":is(.stButton, .stDownloadButton) button")].filter((button) => button.offsetParent);

// A file would have the stored value, which is not the one on the screen.
function refused(button) {
  const wrong = button.closest(".stDownloadButton") && document.querySelector(".erl-details :is(input, textarea):invalid");
  return Boolean(wrong) && !wrong.reportValidity();
}

async function hold(button) {
  const name = nameOf(button);
  // Streamlit sends a typed value when its box loses the focus.
  if (document.activeElement.matches("input, textarea")) document.activeElement.blur();
  if (entered || !idle()) rerun();
  entered = false;
  await saveNow();
  await upToDate();
  const alike = button.isConnected ? [button] : buttons().filter((other) => nameOf(other) === name);
  if (!holding || alike.length !== 1 || refused(alike[0])) return;
  releasing = true;
  alike[0].click();
  releasing = false;
}

function setHolding(on) {
  holding = document.documentElement.toggleAttribute("data-waiting", on);
}

function clicked(event) {
  if (event.target.closest(".stFormSubmitButton")) entered = false;
  const button = event.target.closest(":is(.stButton, .stDownloadButton) button");
  if (!button || releasing || button.closest(APART)) return;
  // A run ends by dropping the files of the run before it.
  const outdated = entered || rerunning() || waitingEdits().length || (button.closest(".stDownloadButton") && !idle());
  if (!outdated && !refused(button)) return;
  event.stopPropagation();
  if (!outdated || holding) return;
  setHolding(true);
  // A click is not kept through an outage, to act when nobody expects it.
  const watch = setInterval(() => connected() || setHolding(false), 100);
  hold(button).finally(() => {
    clearInterval(watch);
    setHolding(false);
  });
}

addEventListener("click", clicked, true);
for (const kind of ["pointerdown", "keydown", "input"]) {
  addEventListener(kind, ({ target }) => (entered ||= Boolean(target.closest?.(INPUTS)) && !target.closest(APART)), true);
}
