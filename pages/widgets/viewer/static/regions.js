// Drawing and erasing regions. Points are level-0 pixels.

export const MIN_SCREEN_PIXELS = 8;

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
  sketch = null;

  constructor(view) {
    this.view = view;
  }

  get list() {
    return this.view.edits.drawn.filter(({ kind }) => kind in this.view.data.colours.regions);
  }

  listen(pane) {
    const { view } = this;
    let start;
    const at = (position) => pane.pixelAt(position);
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
      if (sketch.points.length > 2 && Math.min(...spans) > MIN_SCREEN_PIXELS) view.finish({ add: [sketch] });
      view.draw();
    });
    pane.osd.addHandler("canvas-click", (event) => {
      if (view.tool !== "erase" || !event.quick) return;
      const probe = new OffscreenCanvas(1, 1).getContext("2d");
      const hit = this.list.findLast((region) => probe.isPointInPath(outline(region), ...at(event.position)));
      if (hit) view.finish({ remove: [hit] });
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
