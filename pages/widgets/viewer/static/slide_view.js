// The slide, its overlay and their controls. Nothing here but a drawn region reaches the server.

import { Maps } from "./maps.js";
import { Regions } from "./regions.js";

await new Promise((onload, onerror) => {
  const src = "/viewer/vendor/openseadragon.min.js";
  document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
});

// By convention a 10x objective gives one micron to a pixel.
const POWER_AT_ONE_MICRON = 10;
const LAYERS = ["none", "tissue", "tumour", "mes_epi", "er_activity", "other"];

export class SlideView {
  constructor(root, data) {
    this.root = root;
    this.data = data;
    this.state = { layer: "tumour", opacity: 0.55, tumourOnly: false, ...JSON.parse(sessionStorage.getItem(data.id)) };
    this.osd = OpenSeadragon({
      element: this.part("slide"),
      tileSources: {
        width: data.width,
        height: data.height,
        tileSize: data.tileSize,
        tileOverlap: data.overlap,
        minLevel: Math.min(8, Math.ceil(Math.log2(Math.max(data.width, data.height)))),
        getTileUrl: (level, x, y) => `/slides/${data.id}/tiles/${level}/${x}_${y}.jpg`,
      },
      drawer: "canvas",
      showNavigationControl: false,
      showNavigator: true,
      navigatorSizeRatio: 0.16,
      navigatorAutoFade: false,
      navigatorBackground: "#fff",
      navigatorDisplayRegionColor: "#0b6e75",
      animationTime: 0.35,
      zoomPerScroll: 1.5,
      maxZoomPixelRatio: 3,
      preserveImageSizeOnResize: false,
      gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: true },
    });
    this.overlay = Object.assign(document.createElement("canvas"), { className: "erl-overlay" });
    this.osd.canvas.append(this.overlay);
    this.regions = new Regions(this);
    this.listen();
  }

  part(name) {
    return this.root.querySelector(`[data-part="${name}"]`);
  }

  each(attribute, visit) {
    this.root.querySelectorAll(`[data-${attribute}]`).forEach((button) => visit(button, button.dataset[attribute]));
  }

  listen() {
    const { osd } = this;
    osd.addHandler("open", () => {
      if (this.state.bounds) osd.viewport.fitBounds(new OpenSeadragon.Rect(...this.state.bounds), true);
    });
    osd.addHandler("update-viewport", () => this.draw());
    osd.addHandler("animation-finish", () => {
      const { x, y, width, height } = osd.viewport.getBounds();
      this.change({ bounds: [x, y, width, height] });
    });
    osd.addHandler("tile-drawn", () => (this.root.dataset.drawn = true));
    osd.addHandler("tile-load-failed", () => this.fail("Part of the slide could not be loaded."));
    osd.addHandler("canvas-key", (event) => {
      const { key } = event.originalEvent;
      // OpenSeadragon's own rotation and flip would leave the overlay behind.
      if (/^[rf]$/i.test(key)) event.preventDefaultAction = true;
      if (key === "Escape") this.chooseTool(null);
      if (LAYERS[key - 1]) this.change({ layer: LAYERS[key - 1] });
    });
    osd.canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => this.showValue(this.toSlide({ x: offsetX, y: offsetY })));
    osd.canvas.addEventListener("pointerleave", () => this.showValue(null));
    this.each("layer", (button, layer) => (button.onclick = () => this.change({ layer })));
    this.each("tool", (button, tool) => (button.onclick = () => this.chooseTool(tool === this.regions.tool ? null : tool)));
    this.each("power", (button, power) => (button.onclick = () => this.zoomTo(Number(power))));
    this.part("opacity").oninput = ({ target }) => this.change({ opacity: Number(target.value) });
    this.part("tumour-only").onchange = ({ target }) => this.change({ tumourOnly: target.checked });
    this.part("full-screen").onclick = () => (document.fullscreenElement ? document.exitFullscreen() : this.root.requestFullscreen());
  }

  async update(data, send) {
    Object.assign(this, { data, send });
    this.regions.list = [...data.regions];
    const version = (this.version = JSON.stringify([data.maps?.url, data.regions]));
    if (version !== this.loaded) {
      const maps = data.maps && (await Maps.load(data.maps).catch(() => this.fail("The maps could not be loaded.")));
      if (version !== this.version) return;
      Object.assign(this, { maps, loaded: version });
    }
    this.change({});
  }

  destroy() {
    if (!this.osd.isDestroyed()) this.osd.destroy();
  }

  change(settings) {
    sessionStorage.setItem(this.data.id, JSON.stringify(Object.assign(this.state, settings)));
    this.showControls();
    this.draw();
  }

  chooseTool(tool) {
    Object.assign(this.regions, { tool, sketch: null });
    this.change({});
  }

  fail(what) {
    this.failure = `${what} Check that ERLens is running and the file is in place, then refresh.`;
    this.showControls();
  }

  // Screen pixels to a level-0 pixel.
  get scale() {
    return this.osd.viewport.viewportToImageZoom(this.osd.viewport.getZoom(true));
  }

  get layer() {
    return this.maps ? this.state.layer : "none";
  }

  toSlide({ x, y }) {
    return this.osd.viewport.viewerElementToImageCoordinates(new OpenSeadragon.Point(x, y));
  }

  zoomTo(power) {
    const { viewport } = this.osd;
    if (power) viewport.zoomTo(viewport.imageToViewportZoom((power * this.data.mpp) / POWER_AT_ONE_MICRON));
    else viewport.goHome();
  }

  draw() {
    if (!this.osd.world.getItemCount()) return;
    const { overlay, scale } = this;
    const density = window.devicePixelRatio;
    overlay.width = Math.round(overlay.clientWidth * density);
    overlay.height = Math.round(overlay.clientHeight * density);
    const context = overlay.getContext("2d");
    const corner = this.osd.viewport.imageToViewerElementCoordinates(new OpenSeadragon.Point(0, 0));
    context.setTransform(scale * density, 0, 0, scale * density, corner.x * density, corner.y * density);
    const layer = this.maps?.picture(this.layer, this.state.tumourOnly);
    if (layer) this.drawLayer(context, ...layer);
    this.regions.draw(context, scale);
    this.showScale(scale);
  }

  drawLayer(context, picture, pixel) {
    context.save();
    context.rect(0, 0, this.data.width, this.data.height);
    context.clip();
    Object.assign(context, { globalAlpha: this.state.opacity, imageSmoothingEnabled: pixel * this.scale < 1 });
    // Only the part in view: the whole picture at 40x is too large for a canvas to place exactly.
    const from = this.toSlide({ x: 0, y: 0 });
    const to = this.toSlide({ x: this.overlay.clientWidth, y: this.overlay.clientHeight });
    const [x, y] = [from.x, from.y].map((edge) => Math.max(0, Math.floor(edge / pixel)));
    const part = [x, y, Math.ceil(to.x / pixel) - x, Math.ceil(to.y / pixel) - y];
    context.drawImage(picture, ...part, ...part.map((length) => length * pixel));
    context.restore();
  }

  showScale(scale) {
    const { mpp } = this.data;
    this.part("scale").hidden = !mpp;
    const power = (POWER_AT_ONE_MICRON * scale) / mpp;
    this.part("magnification").textContent = mpp ? `${power.toFixed(power < 9.95 ? 1 : 0)}×` : "";
    if (!mpp) return;
    const most = (150 * mpp) / scale;
    const decade = 10 ** Math.floor(Math.log10(most));
    const microns = decade * [5, 2, 1].find((step) => step * decade <= most);
    const [text, bar] = this.part("scale").children;
    text.textContent = microns >= 1000 ? `${microns / 1000} mm` : `${microns} µm`;
    bar.style.width = `${(microns * scale) / mpp}px`;
  }

  showValue(point) {
    const known = point && this.maps?.layers[this.layer];
    const value = known ? this.maps.valueAt(this.layer, point, this.state.tumourOnly) : null;
    this.part("value").textContent = value?.toFixed(2) ?? "";
    this.part("needle").hidden = value === null;
    this.part("needle").style.left = `${100 * value}%`;
  }

  showControls() {
    const { layer, maps, state } = this;
    const legend = maps?.layers[layer];
    const analysed = Boolean(maps?.layers.tumour);
    let message = this.failure;
    this.each("layer", (button, name) => {
      button.ariaPressed = name === layer;
      button.disabled = name !== "none" && !(name === "tissue" ? maps : analysed);
      if (name === "other") Object.assign(button, { hidden: !maps?.layers.other, textContent: maps?.layers.other?.title });
    });
    this.each("tool", (button, tool) => {
      button.ariaPressed = tool === this.regions.tool;
      button.disabled = tool === "erase" ? !this.regions.list.length : !this.data.mpp;
      if (tool === this.regions.tool) message = button.dataset.hint;
    });
    this.each("power", (button, power) => (button.hidden = power > 0 && !this.data.mpp));
    this.root.classList.toggle("erl-drawing", Boolean(this.regions.tool));
    Object.assign(this.part("opacity"), { value: state.opacity, disabled: layer === "none" });
    Object.assign(this.part("tumour-only"), { checked: state.tumourOnly, disabled: !legend });
    if (analysed && layer === "er_activity" && !legend) message ??= "This layer needs an ER-activity model: train or import one.";
    Object.assign(this.part("message"), { hidden: !message, textContent: message });
    this.part("legend").hidden = !legend;
    if (!legend) return;
    const stops = legend.colours.filter((_, index) => index % 23 === 0).map((colour) => `rgb(${colour})`);
    this.part("ramp").style.background = `linear-gradient(to right, ${stops})`;
    const quantity = `${legend.quantity}${this.data.synthetic ? " (synthetic)" : ""}`;
    const texts = { title: legend.title, low: `0 ${legend.low}`, high: `${legend.high} 1`, quantity };
    for (const [name, text] of Object.entries(texts)) this.part(name).textContent = text;
  }
}
