// The server keeps the switch for the whole browser. This brings its other open tabs up to date.

import { rerun } from "./rerun.js";

const tabs = new BroadcastChannel("erlens-presenting");
let presenting;

export function followPresenting(on) {
  if (on !== presenting) tabs.postMessage((presenting = on));
}

tabs.onmessage = async ({ data: on }) => {
  if (on === presenting) return;
  // Blank until it is drawn again, which takes as long as the server is away.
  if (on) document.documentElement.toggleAttribute("data-covered", true);
  await rerun();
  document.documentElement.toggleAttribute("data-covered", false);
};
