// A button acts on what the screen shows. The server made it before the latest entry, so its click
// is held until that entry has arrived and the button has been made again.

import { saveNow, waitingEdits } from "./outbox.js";
import { connected, idle, onConnectionChange, rerun, rerunning, upToDate } from "./rerun.js";

const DOWNLOADS = ".stDownloadButton, .erl-save";
const BUTTONS = `:is(.stButton, ${DOWNLOADS}) button`;
const INPUTS = ".stTextInput, .stTextArea, .stNumberInput, .stSelectbox, .stMultiSelect, .stButtonGroup, .stCheckbox, .stRadio, .stSlider";
// A form sends its entries with its button, and running the whole page would close a dialog.
const APART = ".stForm, .stDialog";
let entered = false;
let held = null;
let releasing = false;

const nameOf = (button) => `${button.closest(".stElementContainer").className.match(/st-key-\S+/)} ${button.textContent}`;
// A help text puts a second, hidden copy beside a button.
const buttons = () => [...document.querySelectorAll(BUTTONS)].filter((button) => button.offsetParent);

// A file would have the stored value, which is not the one on the screen.
function refused(button) {
  const wrong = button.closest(".stDownloadButton") && document.querySelector(".erl-details :invalid");
  return Boolean(wrong) && !wrong.reportValidity();
}

async function hold(button) {
  const name = nameOf(button);
  const click = (held = {});
  document.documentElement.toggleAttribute("data-waiting", true);
  // Streamlit sends a typed value when its box loses the focus.
  if (document.activeElement.matches("input, textarea")) document.activeElement.blur();
  if (entered || !idle()) rerun();
  entered = false;
  await saveNow();
  await upToDate();
  if (held !== click) return;
  const alike = button.isConnected ? [button] : buttons().filter((other) => nameOf(other) === name);
  if (alike.length === 1 && !refused(alike[0])) {
    releasing = true;
    alike[0].click();
    releasing = false;
  }
  letGo();
}

function letGo() {
  held = null;
  document.documentElement.toggleAttribute("data-waiting", false);
}

function clicked(event) {
  if (event.target.closest(".stFormSubmitButton")) entered = false;
  const button = event.target.closest(BUTTONS);
  if (!button || releasing || button.closest(APART)) return;
  // A run ends by dropping the files of the run before it.
  const outdated = entered || rerunning() || waitingEdits().length || (button.closest(DOWNLOADS) && !idle());
  if (outdated || refused(button)) event.stopPropagation();
  if (outdated && !held && connected()) hold(button);
}

// A click is not kept through an outage, to act when nobody expects it.
onConnectionChange(letGo);
addEventListener("click", clicked, true);
// A button may be disabled only for want of what was just typed, and then it gets no click.
addEventListener("pointerup", (event) => entered && event.button === 0 && event.target.closest(BUTTONS)?.disabled && clicked(event), true);
for (const kind of ["pointerdown", "keydown", "input"]) {
  addEventListener(kind, ({ target }) => (entered ||= Boolean(target.closest?.(INPUTS)) && !target.closest(APART)), true);
}
