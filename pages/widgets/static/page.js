// What every page does in the browser. The top bar calls this whenever its data changes.

import "./clicks.js";
import { allEdits, onChange } from "./outbox.js";
import { followPresenting } from "./presenting.js";
import { askWith } from "./rerun.js";
import { followSignIn } from "./sign_in.js";

let bar;

function showUnsaved() {
  const link = bar.querySelector("[data-part=unsaved]");
  const stuck = allEdits().find((kept) => kept.failed || kept.conflict);
  link.hidden = !stuck;
  if (stuck) link.href = `/${stuck.edit.field ? "case" : "slide"}?slide=${stuck.slide}`;
}

export function update(root, { presenting, signedIn }, ask) {
  if (!bar) onChange(showUnsaved);
  bar = root;
  askWith(ask);
  showUnsaved();
  followPresenting(presenting);
  if (signedIn) followSignIn(root.querySelector("[data-part=sign-out]"));
}

// Back can bring a page from memory as it was left, before Present or Sign out.
addEventListener("pagehide", () => document.documentElement.toggleAttribute("data-covered", true));
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
