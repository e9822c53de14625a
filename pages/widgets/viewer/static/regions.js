// Drawing and erasing regions. Points are level-0 pixels.

import { allEdits, keep, onChange } from "/scripts/outbox.js";
import { upToDate } from "/scripts/rerun.js";

const MIN_SCREEN_PIXELS = 8;
const MOST_STEPS = 50;

const identity = ({ kind, points, holes = [] }) => JSON.stringify([kind, points, holes]);

function outline({ points, holes = [] }) {
  const path = new Path2D();
  for (const ring of [points, ...holes]) {
    ring.forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
    path.closePath();
  }
  return path;
}

export function strokeOnWhite(context, path, colour, scale, thickness = 2.5) {
  for (const [strokeStyle, width] of [["#fff", 2 * thickness], [colour, thickness]]) {
    Object.assign(context, { strokeStyle, lineWidth: width / scale, lineJoin: "round" }).stroke(path);
  }
}

export class Regions {
  list = [];
  sketch = null;
  // By id, the edits that the page's own regions may not have yet.
  edits = new Map();
  unsaved = false;

  constructor(view) {
    this.view = view;
    // This tab's edits that can be undone and redone. They outlast a refresh.
    this.steps = JSON.parse(sessionStorage.getItem(`steps ${view.data.id}`)) ?? { undo: [], redo: [] };
  }

  edit(edit) {
    this.steps = { undo: [...this.steps.undo, edit].slice(-MOST_STEPS), redo: [] };
    this.send(edit);
    this.view.chooseTool(null);
  }

  // `way` is "undo" or "redo". Either reverses the last edit of its list.
  step(way) {
    const last = this.steps[way].pop();
    if (!last) return;
    const reversed = { add: last.remove, remove: last.add };
    this.steps[way === "undo" ? "redo" : "undo"].push(reversed);
    this.send(reversed);
  }

  send(edit) {
    keep(this.view.data.id, edit);
    sessionStorage.setItem(`steps ${this.view.data.id}`, JSON.stringify(this.steps));
  }

  followEdits() {
    onChange(() => {
      this.update();
      this.view.change({});
    }, this.view.closing.signal);
  }

  update() {
    const { id, regions } = this.view.data;
    const unsent = allEdits().filter(({ slide, edit }) => slide === id && !edit.field);
    const ids = new Set(unsent.map(({ edit }) => edit.id));
    for (const { edit } of unsent) this.edits.set(edit.id, edit);
    for (const edit of this.edits.values()) if (!ids.has(edit.id)) edit.leaving ??= this.forget(edit);
    const shown = new Map(regions.map((region) => [identity(region), region]));
    for (const { add = [], remove = [] } of this.edits.values()) {
      for (const region of add) shown.set(identity(region), region);
      for (const region of remove) shown.delete(identity(region));
    }
    this.list = [...shown.values()];
    this.unsaved = unsent.some((kept) => kept.failed);
  }

  // A saved edit stays until the page has been drawn with it, so that its region does not blink.
  async forget(edit) {
    await upToDate();
    this.edits.delete(edit.id);
    if (this.view.closing.signal.aborted) return;
    this.update();
    this.view.change({});
  }

  listen(pane) {
    const { view } = this;
    let start;
    const at = (position) => {
      const { x, y } = pane.toSlide(position);
      return [Math.round(x), Math.round(y)];
    };
    pane.osd.addHandler("canvas-press", (event) => {
      start = event.position;
      if (view.tool in view.data.colours.regions) this.sketch = { kind: view.tool, points: [at(start)] };
    });
    pane.osd.addHandler("canvas-drag", (event) => {
      if (!this.sketch) return;
      event.preventDefaultAction = true;
      const end = event.position;
      // The box is upright on the screen, however the slide is turned.
      if (event.shift) this.sketch.points = [start, { x: end.x, y: start.y }, end, { x: start.x, y: end.y }].map(at);
      else this.sketch.points.push(at(end));
      view.draw();
    });
    pane.osd.addHandler("canvas-release", () => {
      const sketch = this.sketch;
      if (!sketch) return;
      this.sketch = null;
      const spans = [0, 1].map((axis) => {
        const values = sketch.points.map((point) => point[axis]);
        return (Math.max(...values) - Math.min(...values)) * pane.scale;
      });
      if (sketch.points.length > 2 && Math.min(...spans) > MIN_SCREEN_PIXELS) this.edit({ add: [sketch] });
      view.draw();
    });
    pane.osd.addHandler("canvas-click", (event) => {
      if (view.tool !== "erase" || !event.quick) return;
      const probe = new OffscreenCanvas(1, 1).getContext("2d");
      const hit = this.list.findLast((region) => probe.isPointInPath(outline(region), ...at(event.position)));
      if (hit) this.edit({ remove: [hit] });
    });
  }

  draw(context, scale, fill) {
    for (const region of this.sketch ? [...this.list, this.sketch] : this.list) {
      const path = outline(region);
      if (region.kind === "exclude") {
        context.fillStyle = `rgb(28 39 51 / ${0.35 * fill})`;
        context.fill(path, "evenodd");
      }
      strokeOnWhite(context, path, this.view.data.colours.regions[region.kind], scale);
    }
  }
}
