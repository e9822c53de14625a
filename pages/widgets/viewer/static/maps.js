// An analysis in the browser: values by cell, and a picture of each layer with a pixel to a cell.

export class Maps {
  static async load(about) {
    const fetched = async (name) => {
      const reply = await fetch(`${about.url}/${name}`);
      if (!reply.ok) throw new Error(reply.statusText);
      return reply;
    };
    // The mask does not change while the maps fill in.
    const cells = await fetched("cells");
    const tissue = about.tissue ?? (await createImageBitmap(await (await fetched("tissue.png")).blob()));
    const maps = new Maps(about, new Uint8Array(await cells.arrayBuffer()), tissue);
    about.tissue = tissue;
    return maps;
  }

  constructor(about, bytes, tissue) {
    Object.assign(this, about, { bytes, tissue, pictures: new Map() });
    [this.rows, this.columns] = about.shape;
  }

  // 0 where nothing is shown. Plane 0 marks the tumour.
  level(layer, index, tumourOnly) {
    if (tumourOnly && !this.bytes[index]) return 0;
    return this.bytes[this.layers[layer].plane * this.rows * this.columns + index];
  }

  valueAt(layer, { x, y }, tumourOnly) {
    const [column, row] = [Math.floor(x / this.cell), Math.floor(y / this.cell)];
    if (column < 0 || row < 0 || column >= this.columns || row >= this.rows) return null;
    const level = this.level(layer, row * this.columns + column, tumourOnly);
    return level ? (level - 1) / 254 : null;
  }

  // The picture, and the level-0 pixels that each of its pixels covers.
  picture(layer, tumourOnly) {
    if (layer === "tissue") return [this.tissue, this.maskPixel];
    if (!this.layers[layer]) return null;
    const key = `${layer} ${tumourOnly}`;
    if (!this.pictures.has(key)) {
      const pixels = new ImageData(this.columns, this.rows);
      for (let index = 0; index < this.rows * this.columns; index++) {
        const level = this.level(layer, index, tumourOnly);
        if (level) pixels.data.set([...this.layers[layer].colours[level - 1], 255], 4 * index);
      }
      const canvas = new OffscreenCanvas(this.columns, this.rows);
      canvas.getContext("2d").putImageData(pixels, 0, 0);
      this.pictures.set(key, canvas);
    }
    return [this.pictures.get(key), this.cell];
  }
}
