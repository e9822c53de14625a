// Runs the page's script again, and tells when it has drawn everything entered before then.

const app = document.querySelector(".stApp");
// Streamlit drops a request that is made as the page changes or the connection breaks.
const ASK_AGAIN_MS = 2000;
let ask;
let wanted = 0;
let running = null;

const pause = () => new Promise((wake) => setTimeout(wake, 20));
const drawn = () => Number(document.querySelector(".erl-run")?.dataset.run ?? 0);
export const connected = () => app.dataset.testConnectionState === "CONNECTED";
export const idle = () => connected() && app.dataset.testScriptState === "notRunning";

export function askWith(newAsk) {
  ask = newAsk;
}

async function catchUp() {
  document.documentElement.toggleAttribute("data-rerunning", true);
  let asked = { run: 0 };
  do {
    await pause();
    // Not during a run, which would be stopped and could lose the click that began it.
    const due = asked.run < wanted || Date.now() > asked.at + ASK_AGAIN_MS;
    if (ask && idle() && drawn() < wanted && due) {
      asked = { run: wanted, at: Date.now() };
      ask(wanted);
    }
  } while (drawn() < wanted || !idle());
  running = null;
  document.documentElement.toggleAttribute("data-rerunning", false);
}

export function rerun() {
  wanted = Math.max(wanted, drawn()) + 1;
  return (running ??= catchUp());
}

export const rerunning = () => running !== null;
export const upToDate = () => running;

export function onConnectionChange(listener) {
  new MutationObserver(listener).observe(app, { attributeFilter: ["data-test-connection-state"] });
}

// After a restart the server knows none of the buttons on the screen until it has drawn them again.
onConnectionChange(() => connected() && rerun());
