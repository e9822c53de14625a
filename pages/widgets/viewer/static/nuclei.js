// A mark on each nucleus. They are fetched by block as they come into view, as a slide has millions.

// Below this magnification the marks would run together.
export const LEAST_POWER = 7.5;
const MOST_BLOCKS = 200;

export class Nuclei {
  // By name: x, y and kind of each nucleus; empty while it is on its way.
  blocks = new Map();

  constructor({ url, nuclei: { block, colours } }, view) {
    Object.assign(this, { url, block, colours, view });
  }

  *inView([left, top, right, bottom]) {
    const [columns, rows] = [[left, right], [top, bottom]].map((ends) => ends.map((end) => Math.floor(end / this.block)));
    for (let row = Math.max(0, rows[0]); row <= rows[1]; row++) {
      for (let column = Math.max(0, columns[0]); column <= columns[1]; column++) {
        const name = `${column}_${row}`;
        if (!this.blocks.has(name)) this.fetch(name);
        yield this.blocks.get(name);
      }
    }
  }

  async fetch(name) {
    if (this.blocks.size >= MOST_BLOCKS) this.blocks.delete(this.blocks.keys().next().value);
    this.blocks.set(name, []);
    try {
      const reply = await fetch(`${this.url}/nuclei/${name}`);
      if (!reply.ok) throw new Error(reply.statusText);
      this.blocks.set(name, new Int32Array(await reply.arrayBuffer()));
      this.view.draw();
    } catch {
      this.view.fail("Some nuclei could not be loaded.");
    }
  }

  // Squares, which a canvas fills several times faster than circles. Each leaves its nucleus in sight.
  draw(context, scale, bounds, power) {
    const [left, top, right, bottom] = bounds;
    const side = Math.min(6, 2 + power / 10) / scale;
    const blocks = [...this.inView(bounds)];
    const mark = (colour, size, kind) => {
      context.fillStyle = colour;
      for (const points of blocks) {
        for (let at = 0; at < points.length; at += 3) {
          const [x, y] = [points[at], points[at + 1]];
          const shown = (kind ?? points[at + 2]) === points[at + 2] && x > left && x < right && y > top && y < bottom;
          if (shown) context.fillRect(x - size / 2, y - size / 2, size, size);
        }
      }
    };
    if (power >= 2 * LEAST_POWER) mark("#1c2733", side + 2 / scale);
    this.colours.forEach(([, colour], kind) => mark(colour, side, kind));
  }
}
