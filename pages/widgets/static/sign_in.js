// The server closes the socket when a sign-in ends. A reload then gives the form at this address.

import { saveNow } from "./outbox.js";
import { connected } from "./rerun.js";

let watch;

async function check() {
  if (connected()) return;
  const response = await fetch("/_stcore/health", { cache: "no-store" }).catch(() => null);
  if (response?.status !== 401) return;
  clearInterval(watch);
  location.reload();
}

export function followSignIn(signOut) {
  watch ??= setInterval(check, 500);
  signOut.hidden = false;
  signOut.onsubmit = async (event) => {
    event.preventDefault();
    await saveNow();
    clearInterval(watch);
    signOut.submit();
  };
}
