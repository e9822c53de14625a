// Keyboard shortcuts. OpenSeadragon adds the arrows, + and - while the slide has the focus.

const press = (selector) => (view) => view.root.querySelector(selector).click();

function peek(view, peeking) {
  view.peeking = peeking;
  view.change({});
}

const KEYS = {
  h: ["Hold to see the H&E", (view) => peek(view, true)],
  0: ["Fit", press('[data-power="0"]')],
  t: ["Draw tumour", press('[data-tool="tumour"]')],
  x: ["Exclude", press('[data-tool="exclude"]')],
  e: ["Erase", press('[data-tool="erase"]')],
  m: ["Measure", press('[data-tool="ruler"]')],
  a: ["Arrow", press('[data-tool="arrow"]')],
  k: ["Save this field", (view) => view.annotations.keep()],
  n: ["Next field of the gallery", (view) => view.gallery.next()],
  r: ["Turn by 90°", (view) => view.turn()],
  "[": ["Turn left by 15°", (view) => view.turn(-15)],
  "]": ["Turn right by 15°", (view) => view.turn(15)],
  s: ["Side by side", (view) => view.sideBySide()],
  f: ["Full screen", (view) => view.fullScreen()],
  escape: ["Put the tool away", (view) => view.chooseTool(null)],
  "?": ["This list", (view) => view.showKeys()],
};

export function listenForKeys(view) {
  const rows = [["1 to 9", "Layers"], ...Object.entries(KEYS).map(([key, [meaning]]) => [key[0].toUpperCase() + key.slice(1), meaning])];
  const cell = (textContent, at) => Object.assign(document.createElement(at ? "dd" : "dt"), { textContent });
  view.part("keys").append(...[...rows, ["Ctrl+Z, Ctrl+Y", "Undo and redo"], ["Arrows, +, -", "Pan and zoom"]].flatMap((row) => row.map(cell)));
  const options = { signal: view.closing.signal, capture: true };
  const pressed = (event) => {
    const typing = event.target.matches("textarea, select, input:not([type=range], [type=checkbox])");
    if (typing || event.repeat) return;
    // Many keyboards need AltGr or Option for the brackets, which are not shortcuts of the browser.
    if ((event.ctrlKey || event.metaKey || event.altKey) && !(event.altKey && "[]".includes(event.key))) {
      const way = !event.altKey && { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key.toLowerCase()];
      if (!way) return;
      event.preventDefault();
      return view.edits.step(way);
    }
    if (/^[1-9]$/.test(event.key)) view.part("layers").children[event.key - 1]?.click();
    KEYS[event.key.toLowerCase()]?.[1](view);
    // The key may have moved the focus to a box, where it would be typed.
    if (document.activeElement !== event.target) event.preventDefault();
  };
  document.addEventListener("keydown", pressed, options);
  for (const end of ["keyup", "blur"]) window.addEventListener(end, () => view.peeking && peek(view, false), options);
}
