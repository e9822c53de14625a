// Saved fields, arrows and measurements, and the card that names the chosen one.

import { newId } from "/scripts/outbox.js";
import { MIN_SCREEN_PIXELS, strokeOnWhite } from "./regions.js";

const LINES = ["arrow", "ruler"];
const TITLES = { field: "Saved field", arrow: "Arrow", suggested: "Gallery field" };

export const boxOf = ({ points: [[left, top], [right, bottom]] }) => [left, top, right - left, bottom - top];
const lengthOf = (line) => Math.hypot(...boxOf(line).slice(2));

function distanceFrom(line, { x, y }) {
  const [left, top, across, down] = boxOf(line);
  const along = Math.min(1, Math.max(0, ((x - left) * across + (y - top) * down) / lengthOf(line) ** 2));
  return Math.hypot(left + along * across - x, top + along * down - y);
}

export class Annotations {
  sketch = null;
  // An annotation's id, or a gallery's field with the kind "suggested".
  choice = null;

  constructor(view) {
    Object.assign(this, { view, card: view.part("chosen"), nameBox: view.part("name") });
    const rename = () => this.rename();
    this.nameBox.onchange = rename;
    this.nameBox.onkeydown = ({ key }) => {
      if (["Enter", "Escape"].includes(key)) this.choose(null);
    };
    // A name that is still being typed is kept on leaving the page.
    const { signal } = view.closing;
    addEventListener("pagehide", rename, { signal });
    signal.addEventListener("abort", rename);
    for (const button of this.card.querySelectorAll("button")) button.onclick = () => this[button.dataset.choice]();
  }

  of(...kinds) {
    return this.view.edits.drawn.filter(({ kind }) => kinds.includes(kind));
  }

  get chosen() {
    return this.choice?.kind ? this.choice : this.view.edits.drawn.find(({ id }) => id && id === this.choice);
  }

  nameOf({ name }) {
    return this.view.data.presenting ? "" : (name ?? "");
  }

  lengthText(ruler) {
    const microns = lengthOf(ruler) * this.view.data.mpp;
    return microns >= 1000 ? `${(microns / 1000).toFixed(2)} mm` : `${microns.toFixed(microns < 20 ? 1 : 0)} µm`;
  }

  choose(choice) {
    this.rename();
    this.choice = choice;
    this.nameBox.blur();
    this.view.change({});
  }

  // Only what was typed is saved, so a name that another tab gave is not put back.
  rename() {
    const { chosen, nameBox } = this;
    if (!chosen?.id || nameBox.value === nameBox.defaultValue) return;
    nameBox.defaultValue = nameBox.value;
    this.view.edits.make({ add: [{ ...chosen, name: nameBox.value.trim() }], remove: [chosen] });
  }

  add(kind, points, name = "") {
    const twin = this.of(kind).find((other) => String(other.points) === String(points));
    const id = twin?.id ?? newId();
    if (!twin) this.view.edits.make({ add: [{ id, kind, points, name }] });
    this.choose(id);
  }

  // The chosen field of a gallery, or else what is in view.
  keep() {
    const { chosen, view } = this;
    if (!view.panes[0].isOpen) return;
    const ends = [view.data.width, view.data.height];
    const [left, top, right, bottom] = view.panes[0].bounds.map((edge, at) => Math.round(Math.min(Math.max(edge, 0), ends[at % 2])));
    if (chosen?.kind === "suggested") this.add("field", chosen.points, chosen.name);
    else if (right > left && bottom > top) this.add("field", [[left, top], [right, bottom]]);
    this.nameBox.focus();
    this.nameBox.select();
  }

  reject() {
    this.add("rejected", this.chosen.points);
    this.view.say("The next most extreme field takes its place. No score changes: for that, use Exclude.", 5000);
  }

  remove() {
    this.view.edits.make({ remove: [this.chosen] });
  }

  close() {
    this.choose(null);
  }

  lineAt(pane, position) {
    return this.of(...LINES).findLast((line) => distanceFrom(line, pane.toSlide(position)) * pane.scale < MIN_SCREEN_PIXELS);
  }

  listen(pane) {
    const { view } = this;
    pane.osd.addHandler("canvas-press", ({ position }) => {
      if (LINES.includes(view.tool)) this.sketch = { kind: view.tool, points: Array(2).fill(pane.pixelAt(position)) };
    });
    pane.osd.addHandler("canvas-drag", (event) => {
      if (!this.sketch) return;
      event.preventDefaultAction = true;
      this.sketch.points[1] = pane.pixelAt(event.position);
      view.draw();
    });
    pane.osd.addHandler("canvas-release", () => {
      const { sketch } = this;
      this.sketch = null;
      if (!sketch || lengthOf(sketch) * pane.scale < MIN_SCREEN_PIXELS) return;
      view.chooseTool(null);
      this.add(sketch.kind, sketch.points);
    });
    pane.osd.addHandler("canvas-click", ({ quick, position }) => {
      const line = quick && this.lineAt(pane, position);
      if (quick && !view.tool) this.choose(line?.id ?? null);
      else if (line && view.tool === "erase" && !view.data.presenting) view.finish({ remove: [line] });
    });
  }

  showCard() {
    const { chosen, card, nameBox } = this;
    card.hidden = !chosen || chosen.kind === "rejected";
    if (card.hidden) return;
    card.querySelector("b").textContent = TITLES[chosen.kind] ?? this.lengthText(chosen);
    // While presenting the names are withheld, and a change would blank them.
    const editable = Boolean(chosen.id) && !this.view.data.presenting;
    const offered = { keep: !chosen.id, reject: !chosen.id, remove: editable, close: true };
    for (const button of card.querySelectorAll("button")) button.hidden = !offered[button.dataset.choice];
    nameBox.hidden = !editable;
    if (this.named !== chosen.id || nameBox.defaultValue.trim() !== this.nameOf(chosen) || !editable) {
      nameBox.value = nameBox.defaultValue = this.nameOf(chosen);
    }
    this.named = chosen.id;
  }

  draw(context, scale) {
    const { chosen } = this;
    const colour = this.view.data.colours.annotations;
    for (const field of new Set([...this.of("field"), ...(["field", "suggested"].includes(chosen?.kind) ? [chosen] : [])])) {
      const box = new Path2D();
      box.rect(...boxOf(field));
      strokeOnWhite(context, box, field === chosen ? "#0b6e75" : "#1c2733", scale, field === chosen ? 2.5 : 1);
    }
    for (const line of [...this.of(...LINES), ...(this.sketch && lengthOf(this.sketch) ? [this.sketch] : [])]) {
      const [x, y, across, down] = boxOf(line);
      // In screen pixels, from the line's start along it.
      const frame = new DOMMatrix().translate(x, y).rotateFromVector(across, down).scale(1 / scale);
      const end = lengthOf(line) * scale;
      const tip = Math.min(7, end / 3);
      const ends = line.kind === "arrow" ? `M${end - 2 * tip} ${-tip}L${end} 0l${-2 * tip} ${tip}` : `M0 ${-tip}V${tip}M${end} ${-tip}V${tip}`;
      const path = new Path2D();
      path.addPath(new Path2D(`M0 0H${end}${ends}`), frame);
      strokeOnWhite(context, path, colour, scale);
      const share = line.kind === "ruler" ? 0.5 : 0;
      const text = `${this.nameOf(line)} ${share ? this.lengthText(line) : ""}`.trim();
      if (end > 3 * MIN_SCREEN_PIXELS) write(context, text, x + share * across, y + share * down);
    }
  }
}

// Upright, however the slide is turned.
function write(context, text, x, y) {
  const at = context.getTransform().transformPoint({ x, y });
  context.save();
  context.setTransform(new DOMMatrix().translate(at.x, at.y).scale(devicePixelRatio));
  Object.assign(context, { font: "bold 15px sans-serif", textAlign: "center", fillStyle: "#111", strokeStyle: "#fff", lineWidth: 5 });
  context.strokeText(text, 0, -12);
  context.fillText(text, 0, -12);
  context.restore();
}
