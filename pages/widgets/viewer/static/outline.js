// The tumour's outline. Rings are flat lists of level-0 x and y.

import { strokeOnWhite } from "./regions.js";

const probe = new OffscreenCanvas(1, 1).getContext("2d");

export class Outline {
  constructor(rings) {
    this.rings = rings;
    this.isEmpty = !rings.length;
    this.path = new Path2D();
    for (const ring of rings) for (let at = 0; at < ring.length; at += 2) this.path[at ? "lineTo" : "moveTo"](ring[at], ring[at + 1]);
  }

  contains({ x, y }) {
    return probe.isPointInPath(this.path, x, y, "evenodd");
  }

  // Only what is in view and a few screen pixels long, as a resection's outline has 100,000 points.
  draw(context, scale, [left, top, right, bottom], colour) {
    const path = new Path2D();
    for (const ring of this.rings) {
      let [x0, y0] = ring;
      let joined = false;
      for (let at = 2; at < ring.length; at += 2) {
        const [x, y] = [ring[at], ring[at + 1]];
        if (at < ring.length - 2 && (Math.abs(x - x0) + Math.abs(y - y0)) * scale < 3) continue;
        const seen = Math.max(x, x0) > left && Math.min(x, x0) < right && Math.max(y, y0) > top && Math.min(y, y0) < bottom;
        if (seen && !joined) path.moveTo(x0, y0);
        if (seen) path.lineTo(x, y);
        [x0, y0, joined] = [x, y, seen];
      }
    }
    strokeOnWhite(context, path, colour, scale, 1.5);
  }
}
