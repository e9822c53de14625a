// An analysis in the browser: values by cell, the tumour's outline, and a picture of each layer.

import { Nuclei } from "./nuclei.js";
import { Outline } from "./outline.js";

// Pixels of a layer's picture to a cell's side, where that keeps the picture within MOST_PIXELS.
const FINER = 4;
const MOST_PIXELS = 2048;

export class Maps {
  static async load(about, view) {
    const fetched = async (name) => {
      const reply = await fetch(`${about.url}/${name}`);
      if (!reply.ok) throw new Error(reply.statusText);
      return reply;
    };
    const [cells, rings] = await Promise.all([fetched("cells").then((reply) => reply.arrayBuffer()), fetched("outline").then((reply) => reply.json())]);
    // The mask does not change while the maps fill in.
    about.tissue ??= await createImageBitmap(await (await fetched("tissue.png")).blob());
    return new Maps(about, new Uint8Array(cells), new Outline(rings), about.nuclei && new Nuclei(about, view));
  }

  constructor(about, bytes, outline, nuclei) {
    Object.assign(this, about, { bytes, outline, nuclei, pictures: new Map() });
    [this.rows, this.columns] = about.shape;
  }

  // 0 where there is no value.
  level(layer, index) {
    return this.bytes[this.layers[layer].plane * this.rows * this.columns + index];
  }

  // The rough map of an analysis under way reaches beyond the outline so far.
  isClipped(layer, tumourOnly) {
    return tumourOnly && !this.live && !this.layers[layer].attribution;
  }

  valueAt(layer, point, tumourOnly) {
    const [column, row] = [Math.floor(point.x / this.cell), Math.floor(point.y / this.cell)];
    if (column < 0 || row < 0 || column >= this.columns || row >= this.rows) return null;
    if (this.isClipped(layer, tumourOnly) && !this.outline.contains(point)) return null;
    const level = this.level(layer, row * this.columns + column);
    return level ? (level - 1) / 254 : null;
  }

  // The picture, and the level-0 pixels that each of its pixels covers.
  picture(layer, tumourOnly) {
    if (layer === "tissue") return [this.tissue, this.maskPixel];
    if (!this.layers[layer]) return null;
    const finer = Math.max(1, Math.min(FINER, Math.floor(MOST_PIXELS / Math.max(this.rows, this.columns))));
    const key = `${layer} ${tumourOnly}`;
    if (!this.pictures.has(key)) {
      const context = new OffscreenCanvas(finer * this.columns, finer * this.rows).getContext("2d");
      context.imageSmoothingQuality = "high";
      context.drawImage(this.cellPicture(layer), 0, 0, context.canvas.width, context.canvas.height);
      if (this.isClipped(layer, tumourOnly)) {
        context.scale(finer / this.cell, finer / this.cell);
        context.globalCompositeOperation = "destination-in";
        // A path with no area would leave the picture as it is.
        if (this.outline.isEmpty) context.reset();
        else context.fill(this.outline.path, "evenodd");
      }
      this.pictures.set(key, context.canvas);
    }
    return [this.pictures.get(key), this.cell / finer];
  }

  cellPicture(layer) {
    const pixels = new ImageData(this.columns, this.rows);
    for (let index = 0; index < this.rows * this.columns; index++) {
      const level = this.level(layer, index);
      if (level) pixels.data.set(this.layers[layer].colours[level - 1], 4 * index);
    }
    const canvas = new OffscreenCanvas(this.columns, this.rows);
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    return canvas;
  }
}
