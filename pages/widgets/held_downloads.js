const DOWNLOADS = '[data-testid="stDownloadButton"], [class*="st-key-save-"]';
// How long a field that was left may take to start a run. One that is unchanged starts none.
const START_MS = 1500;
// The page must stay idle for this long, so that its figures are drawn.
const IDLE_MS = 300;

const pause = () => new Promise((resolve) => setTimeout(resolve, 50));

export default function () {
  const app = document.querySelector('[data-testid="stApp"]');
  const running = () => app.dataset.testScriptState !== "notRunning";
  let typed = false;
  let replaying = false;
  const held = new Set();

  const runs = new MutationObserver(() => (typed &&= !running()));
  runs.observe(app, { attributeFilter: ["data-test-script-state"] });

  async function settled() {
    for (const start = Date.now(); typed && Date.now() - start < START_MS; ) await pause();
    typed = false;
    for (let busy = Date.now(); Date.now() - busy < IDLE_MS; await pause()) {
      if (running()) busy = Date.now();
    }
  }

  function buttonsIn(node) {
    const shadows = [...node.querySelectorAll("*")].map((child) => child.shadowRoot).filter(Boolean);
    return [node, ...shadows].flatMap((root) => [...root.querySelectorAll("button")]);
  }

  async function onClick(event) {
    const button = event.composedPath().find((node) => node.tagName === "BUTTON");
    if (replaying || !button || !event.target.closest(DOWNLOADS) || !(typed || running())) return;
    event.stopPropagation();
    // The run may draw the button anew, so it is found again by its key.
    const owner = event.target.closest('[class*="st-key-"]');
    const key = [...owner.classList].find((name) => name.startsWith("st-key-"));
    const place = buttonsIn(owner).indexOf(button);
    if (held.has(key + place)) return;
    held.add(key + place);
    await settled();
    held.delete(key + place);
    const [now] = document.getElementsByClassName(key);
    replaying = true;
    if (now) buttonsIn(now)[place]?.click();
    replaying = false;
  }

  function onEdit(event) {
    typed ||= Boolean(event.target.closest('[data-testid="stNumberInput"], [data-testid="stSlider"]'));
  }

  const listening = new AbortController();
  const options = { capture: true, signal: listening.signal };
  document.addEventListener("click", onClick, options);
  for (const name of ["input", "keydown", "pointerup"]) document.addEventListener(name, onEdit, options);
  return () => {
    listening.abort();
    runs.disconnect();
  };
}
