// One picture of the slide, with a layer over it, a scale bar and a legend.

import { LEAST_POWER } from "./nuclei.js";

// By convention a 10x objective gives one micron to a pixel.
export const POWER_AT_ONE_MICRON = 10;
// Between these magnifications a map fades, and leaves the cells in sight.
const FADE = [5, 12];

await new Promise((onload, onerror) => {
  const src = "/viewer/vendor/openseadragon.min.js";
  document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
});

export class Pane {
  constructor(view, setting, other) {
    // `setting` names the entry of the view's state that holds this pane's layer.
    // `other` is another slide of the case, to show in place of the view's own.
    Object.assign(this, { view, setting, other });
    this.element = view.part("pane").content.firstElementChild.cloneNode(true);
    view.root.querySelector(".erl-stage").append(this.element);
    const data = this.slide;
    const osd = (this.osd = OpenSeadragon({
      element: this.part("slide"),
      tileSources: {
        width: data.width,
        height: data.height,
        tileSize: view.data.tileSize,
        tileOverlap: view.data.overlap,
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
      // A long slide must fit when it is turned on end.
      minZoomImageRatio: 0.25,
      gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: true },
    }));
    this.overlay = Object.assign(document.createElement("canvas"), { className: "erl-overlay" });
    osd.canvas.append(this.overlay);
    osd.addHandler("update-viewport", () => this.draw());
    osd.addHandler("tile-drawn", () => (view.root.dataset.drawn = true));
    osd.addHandler("tile-load-failed", () => view.fail("Part of the slide could not be loaded."));
    // Letters are the viewer's shortcuts; OpenSeadragon's would turn the slide under its overlay.
    osd.addHandler("canvas-key", (event) => (event.preventDefaultAction = /^[a-z]$/i.test(event.originalEvent.key)));
    osd.canvas.addEventListener("pointermove", ({ offsetX: x, offsetY: y }) => this.isOpen && !other && view.showValues(this.toSlide({ x, y })));
    osd.canvas.addEventListener("pointerleave", () => view.showValues(null));
    this.part("choice").onchange = ({ target }) => view.change({ [setting]: target.value });
    this.part("align").onclick = () => {
      view.lockstep.toggleAligning();
      view.change({});
    };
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

  get slide() {
    return this.other ?? this.view.data;
  }

  get middle() {
    return new OpenSeadragon.Point(0.5, this.slide.height / this.slide.width / 2);
  }

  // The zoom at which the whole slide is in view. OpenSeadragon's own ignores a turn.
  get fittingZoom() {
    const { viewport } = this.osd;
    const { width, height } = new OpenSeadragon.Rect(0, 0, 1, 2 * this.middle.y, viewport.getRotation()).getBoundingBox();
    return 1 / Math.max(width, height * viewport.getAspectRatio());
  }

  fit(immediately) {
    this.osd.viewport.zoomTo(this.fittingZoom, null, immediately).panTo(this.middle, immediately);
  }

  get power() {
    return this.slide.mpp && this.isOpen && (POWER_AT_ONE_MICRON * this.scale) / this.slide.mpp;
  }

  // The level-0 box around what is in view.
  get bounds() {
    const { clientWidth: x, clientHeight: y } = this.overlay;
    const corners = [{ x: 0, y: 0 }, { x, y: 0 }, { x: 0, y }, { x, y }].map((corner) => this.toSlide(corner));
    return [Math.min, Math.max].flatMap((end) => ["x", "y"].map((axis) => end(...corners.map((corner) => corner[axis]))));
  }

  get layer() {
    return this.view.maps && !this.view.peeking && !this.other ? this.view.state[this.setting] : "none";
  }

  // Screen pixels to a level-0 pixel.
  get scale() {
    return this.osd.viewport.viewportToImageZoom(this.osd.viewport.getZoom(true));
  }

  toSlide({ x, y }) {
    return this.osd.viewport.viewerElementToImageCoordinates(new OpenSeadragon.Point(x, y));
  }

  pixelAt(position) {
    const { x, y } = this.toSlide(position);
    return [Math.round(x), Math.round(y)];
  }

  get legend() {
    const { maps, data } = this.view;
    if (this.layer === "tissue") return { title: "Tissue", swatches: Object.entries(data.colours.quality), quantity: "blur and ink are not scored" };
    if (this.layer === "nuclei" && maps.nuclei) return { title: "Nuclei", swatches: maps.nuclei.colours, quantity: "benign epithelium is marked as tumour" };
    const about = maps?.layers[this.layer];
    if (!about) return null;
    return {
      title: about.title,
      stops: about.colours.filter((_, index) => index % 23 === 0).map((colour) => `rgb(${colour.slice(0, 3)})`),
      ends: [`0 ${about.low}`, `${about.high} 1`],
      quantity: `${about.quantity}${data.synthetic ? " (synthetic)" : ""}`,
    };
  }

  get scaleBar() {
    const { mpp } = this.slide;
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
    context.setTransform(new DOMMatrix().scale(density).translate(corner.x, corner.y).rotate(this.osd.viewport.getRotation(true)).scale(scale));
    if (!this.other) this.drawMarks(context);
    const [text, bar] = this.part("scale").children;
    this.part("scale").hidden = !scaleBar;
    text.textContent = scaleBar?.text;
    bar.style.width = `${scaleBar?.width}px`;
    view.showPower();
  }

  drawMarks(context) {
    const { view, layer, scale, bounds, power } = this;
    const fill = Math.min(1, Math.max(0, (FADE[1] - power) / (FADE[1] - FADE[0])));
    const picture = fill && view.maps?.picture(layer, view.state.tumourOnly);
    if (picture) this.drawPicture(context, ...picture, fill);
    if (layer === "nuclei" && power >= LEAST_POWER) view.maps.nuclei?.draw(context, scale, bounds, power);
    if (!["none", "tissue"].includes(layer)) view.maps.outline.draw(context, scale, bounds, view.data.colours.outline);
    for (const marks of [view.regions, view.annotations]) marks.draw(context, scale, fill);
  }

  drawPicture(context, picture, pixel, fill) {
    const { data, state } = this.view;
    context.save();
    context.rect(0, 0, data.width, data.height);
    context.clip();
    context.globalAlpha = state.opacity * fill;
    // Only the part in view: enlarged, the whole picture is too large for a canvas to place exactly.
    const [left, top, right, bottom] = this.bounds.map((edge, at) => Math.max(0, Math.floor(edge / pixel) + (at < 2 ? -1 : 2)));
    const part = [left, top, right - left, bottom - top];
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

  showChoice(offered) {
    const choice = this.part("choice");
    choice.hidden = false;
    if (this.offered !== String(offered)) choice.replaceChildren(...offered.map(([name, title]) => new Option(title, name)));
    this.offered = String(offered);
    choice.value = this.other?.id ?? this.layer;
    Object.assign(this.part("align"), { hidden: !this.other, textContent: this.view.lockstep.aligning ? "Move together" : "Align" });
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
