// Measures a straight line. It is not saved.

import { strokeOnWhite } from "./regions.js";

export class Ruler {
  ends = null;

  constructor(view) {
    this.view = view;
  }

  listen(pane) {
    const { view } = this;
    pane.osd.addHandler("canvas-press", (event) => {
      if (view.tool === "ruler") this.ends = Array(2).fill(pane.toSlide(event.position));
    });
    pane.osd.addHandler("canvas-drag", (event) => {
      if (view.tool !== "ruler" || !this.ends) return;
      event.preventDefaultAction = true;
      this.ends[1] = pane.toSlide(event.position);
      view.change({});
    });
  }

  get text() {
    const microns = this.ends && this.ends[0].distanceTo(this.ends[1]) * this.view.data.mpp;
    return microns && (microns >= 1000 ? `${(microns / 1000).toFixed(2)} mm` : `${microns.toFixed(microns < 20 ? 1 : 0)} µm`);
  }

  draw(context, scale) {
    if (!this.text) return;
    const [from, to] = this.ends;
    strokeOnWhite(context, new Path2D(`M${from.x} ${from.y}L${to.x} ${to.y}`), "#111", scale);
    context.save();
    context.translate((from.x + to.x) / 2, (from.y + to.y) / 2);
    context.scale(1 / scale, 1 / scale);
    Object.assign(context, { font: "bold 15px sans-serif", textAlign: "center", fillStyle: "#111", strokeStyle: "#fff", lineWidth: 5 });
    context.strokeText(this.text, 0, -10);
    context.fillText(this.text, 0, -10);
    context.restore();
  }
}
