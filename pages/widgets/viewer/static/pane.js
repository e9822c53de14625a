// One picture of the slide, with a layer over it, a scale bar and a legend.

await new Promise((onload, onerror) => {
  const src = "/viewer/vendor/openseadragon.min.js";
  document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
});

export class Pane {
  constructor(view, setting) {
    // `setting` names the entry of the view's state that holds this pane's layer.
    Object.assign(this, { view, setting });
    this.element = view.part("pane").content.firstElementChild.cloneNode(true);
    view.root.querySelector(".erl-stage").append(this.element);
    const { data } = view;
    const osd = (this.osd = OpenSeadragon({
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
      showNavigator: setting === "layer",
      navigatorSizeRatio: 0.16,
      navigatorAutoFade: false,
      navigatorBackground: "#fff",
      navigatorDisplayRegionColor: "#0b6e75",
      animationTime: 0.35,
      zoomPerScroll: 1.5,
      maxZoomPixelRatio: 3,
      gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: true },
    }));
    this.overlay = Object.assign(document.createElement("canvas"), { className: "erl-overlay" });
    osd.canvas.append(this.overlay);
    osd.addHandler("update-viewport", () => this.draw());
    osd.addHandler("tile-drawn", () => (view.root.dataset.drawn = true));
    osd.addHandler("tile-load-failed", () => view.fail("Part of the slide could not be loaded."));
    // Letters are the viewer's shortcuts; OpenSeadragon's would turn the slide under its overlay.
    osd.addHandler("canvas-key", (event) => (event.preventDefaultAction = /^[a-z]$/i.test(event.originalEvent.key)));
    osd.canvas.addEventListener("pointermove", ({ offsetX: x, offsetY: y }) => this.isOpen && view.showValues(this.toSlide({ x, y })));
    osd.canvas.addEventListener("pointerleave", () => view.showValues(null));
    this.part("choice").onchange = ({ target }) => view.change({ [setting]: target.value });
  }

  part(name) {
    return this.element.querySelector(`[data-part="${name}"]`);
  }

  destroy() {
    if (!this.osd.isDestroyed()) this.osd.destroy();
    this.element.remove();
  }

  get isOpen() {
    return !this.osd.isDestroyed() && this.osd.world.getItemCount() > 0;
  }

  get layer() {
    return this.view.maps && !this.view.peeking ? this.view.state[this.setting] : "none";
  }

  // Screen pixels to a level-0 pixel.
  get scale() {
    return this.osd.viewport.viewportToImageZoom(this.osd.viewport.getZoom(true));
  }

  toSlide({ x, y }) {
    return this.osd.viewport.viewerElementToImageCoordinates(new OpenSeadragon.Point(x, y));
  }

  get legend() {
    const { maps, data } = this.view;
    if (this.layer === "tissue") return { title: "Tissue", swatches: Object.entries(data.colours.quality), quantity: "blur and ink are not scored" };
    const about = maps?.layers[this.layer];
    if (!about) return null;
    return {
      title: about.title,
      stops: about.colours.filter((_, index) => index % 23 === 0).map((colour) => `rgb(${colour})`),
      ends: [`0 ${about.low}`, `${about.high} 1`],
      quantity: `${about.quantity}${data.synthetic ? " (synthetic)" : ""}`,
    };
  }

  get scaleBar() {
    const { mpp } = this.view.data;
    if (!mpp) return null;
    const most = (150 * mpp) / this.scale;
    const decade = 10 ** Math.floor(Math.log10(most));
    const microns = decade * [5, 2, 1].find((step) => step * decade <= most);
    return { text: microns >= 1000 ? `${microns / 1000} mm` : `${microns} µm`, width: (microns * this.scale) / mpp };
  }

  draw() {
    if (!this.isOpen) return;
    const { overlay, scale, view, scaleBar } = this;
    const density = window.devicePixelRatio;
    overlay.width = Math.round(overlay.clientWidth * density);
    overlay.height = Math.round(overlay.clientHeight * density);
    const context = overlay.getContext("2d");
    const corner = this.osd.viewport.imageToViewerElementCoordinates(new OpenSeadragon.Point(0, 0));
    context.setTransform(scale * density, 0, 0, scale * density, corner.x * density, corner.y * density);
    const layer = view.maps?.picture(this.layer, view.state.tumourOnly);
    if (layer) this.drawLayer(context, ...layer);
    for (const marks of [view.gallery, view.regions, view.ruler]) marks.draw(context, scale);
    const [text, bar] = this.part("scale").children;
    this.part("scale").hidden = !scaleBar;
    text.textContent = scaleBar?.text;
    bar.style.width = `${scaleBar?.width}px`;
    view.showPower();
  }

  drawLayer(context, picture, pixel) {
    const { data, state } = this.view;
    context.save();
    context.rect(0, 0, data.width, data.height);
    context.clip();
    Object.assign(context, { globalAlpha: state.opacity, imageSmoothingEnabled: pixel * this.scale < 1 });
    // Only the part in view: the whole picture at 40x is too large for a canvas to place exactly.
    const from = this.toSlide({ x: 0, y: 0 });
    const to = this.toSlide({ x: this.overlay.clientWidth, y: this.overlay.clientHeight });
    const [x, y] = [from.x, from.y].map((edge) => Math.max(0, Math.floor(edge / pixel)));
    const part = [x, y, Math.ceil(to.x / pixel) - x, Math.ceil(to.y / pixel) - y];
    context.drawImage(picture, ...part, ...part.map((length) => length * pixel));
    context.restore();
  }

  showValue(point) {
    const { maps, state } = this.view;
    const value = point && maps?.layers[this.layer] ? maps.valueAt(this.layer, point, state.tumourOnly) : null;
    this.part("value").textContent = value?.toFixed(2) ?? "";
    this.part("needle").hidden = value === null;
    this.part("needle").style.left = `${100 * value}%`;
  }

  showChoice(layers) {
    const choice = this.part("choice");
    choice.hidden = false;
    if (choice.length !== layers.length) choice.replaceChildren(...layers.map(([name, title]) => new Option(title, name)));
    choice.value = this.layer;
  }

  showLegend() {
    const { legend } = this;
    this.part("legend").hidden = !legend;
    if (!legend) return;
    this.part("title").textContent = legend.title;
    this.part("quantity").textContent = legend.quantity;
    this.part("ramp").hidden = !legend.stops;
    this.part("ramp").style.background = `linear-gradient(to right, ${legend.stops})`;
    const labels = (legend.swatches ?? legend.ends.map((end) => [end])).map(([text, colour]) => {
      const label = Object.assign(document.createElement("span"), { textContent: text });
      if (colour) label.style.cssText = `border-left: 10px solid ${colour}; padding-left: 4px`;
      return label;
    });
    this.part("ends").replaceChildren(...labels);
  }
}
