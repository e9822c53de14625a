// The viewer's state and controls. Nothing here but what is drawn reaches the server.

import { Annotations } from "./annotations.js";
import { Edits } from "./edits.js";
import { Gallery } from "./gallery.js";
import { listenForKeys } from "./keys.js";
import { linkTo, savedState } from "./link.js";
import { Lockstep } from "./lockstep.js";
import { Maps } from "./maps.js";
import { LEAST_POWER } from "./nuclei.js";
import { Pane, POWER_AT_ONE_MICRON } from "./pane.js";
import { Regions } from "./regions.js";
import { saveView } from "./snapshot.js";

// Between looks at an analysis under way: before it has any map, and after.
const PAUSES = [120, 600];

export class SlideView {
  panes = [];
  tool = null;

  constructor(root, data) {
    Object.assign(this, { root, data, closing: new AbortController() });
    this.state = { layer: "tumour", second: null, opacity: 0.55, tumourOnly: true, degrees: 0, ...savedState(data.id) };
    this.edits = new Edits(this);
    this.regions = new Regions(this);
    this.annotations = new Annotations(this);
    this.gallery = new Gallery(this);
    this.lockstep = new Lockstep(this);
    this.addPane("layer");
    this.part("layers").onclick = ({ target: { dataset } }) => dataset.layer && this.change({ layer: dataset.layer });
    this.usualButtons = [...this.part("layers").children].map((button) => [button, button.textContent]);
    this.each("tool", (button, tool) => (button.onclick = () => this.chooseTool(tool === this.tool ? null : tool)));
    this.each("power", (button, power) => (button.onclick = () => this.zoomTo(Number(power))));
    this.each("action", (button, action) => (button.onclick = () => this[action]()));
    this.part("save-field").onclick = (click) => this.saveField(click);
    this.each("step", (button, way) => (button.onclick = () => this.edits.step(way)));
    this.part("opacity").oninput = ({ target }) => this.change({ opacity: Number(target.value) });
    this.part("tumour-only").onchange = ({ target }) => this.change({ tumourOnly: target.checked });
    listenForKeys(this);
    this.edits.follow();
  }

  get osd() {
    return this.panes[0].osd;
  }

  part(name) {
    return this.root.querySelector(`[data-part="${name}"]`);
  }

  each(attribute, visit) {
    this.root.querySelectorAll(`[data-${attribute}]`).forEach((button) => visit(button, button.dataset[attribute]));
  }

  addPane(setting, other) {
    const pane = new Pane(this, setting, other);
    const { osd } = pane;
    this.panes.push(pane);
    // Lines first, so that Erase takes one and spares the region under it.
    if (!other) for (const tool of [this.annotations, this.regions]) tool.listen(pane);
    osd.addHandler("open", () => {
      osd.viewport.setRotation(this.state.degrees, true);
      this.restore();
    });
    // OpenSeadragon sets its own zoom just after this event.
    osd.addHandler("after-resize", () => queueMicrotask(() => this.restore()));
    osd.addHandler("animation-finish", () => this.remember());
    for (const move of ["pan", "zoom"]) osd.addHandler(move, ({ immediately }) => this.lockstep.follow(pane, immediately));
  }

  // As the centre and the magnification, which mean the same in a window of any size.
  remember() {
    if (!this.panes[0].isOpen) return;
    const { viewport } = this.osd;
    const { x, y } = viewport.viewportToImageCoordinates(viewport.getCenter());
    const fitted = Math.abs(viewport.getZoom() / this.panes[0].fittingZoom - 1) < 0.001;
    this.change({ place: fitted ? null : [x, y, viewport.viewportToImageZoom(viewport.getZoom())] });
  }

  restore() {
    const [first] = this.panes;
    if (!first.isOpen) return;
    const { viewport } = first.osd;
    const [x, y, scale] = this.state.place ?? [];
    this.lockstep.alone(() => {
      if (scale) viewport.zoomTo(viewport.imageToViewportZoom(scale), null, true).panTo(viewport.imageToViewportCoordinates(x, y), true);
      else first.fit(true);
    });
    this.lockstep.follow(first, true);
    this.showControls();
  }

  async update(data) {
    this.data = data;
    this.showLayers(data.maps?.layers ?? {});
    this.showEdits();
    const version = JSON.stringify([data.maps?.url, data.maps?.live, data.maps?.version, data.regions]);
    if (version === this.version) return;
    this.version = version;
    do {
      const maps = data.maps && (await Maps.load(data.maps, this).catch(() => null));
      if (version !== this.version) return;
      if (data.maps && !maps && !data.maps.live) this.fail("The maps could not be loaded.");
      if (maps || !data.maps?.live) this.maps = maps;
      this.root.dataset.maps = this.maps ? (data.maps.live ? "filling" : "complete") : "none";
      this.change({});
    } while (data.maps?.live && (await new Promise((wake) => setTimeout(wake, PAUSES[this.maps ? 1 : 0], true))));
  }

  showEdits() {
    this.edits.update();
    this.gallery.show();
    this.change({});
  }

  // Makes an edit, and puts its tool away.
  finish(edit) {
    this.edits.make(edit);
    this.chooseTool(null);
  }

  // A button for each model, after the usual ones.
  showLayers(layers) {
    const titles = JSON.stringify(Object.entries(layers).map(([name, { title }]) => [name, title]));
    if (titles === this.titles) return;
    this.titles = titles;
    const buttons = new Map(this.usualButtons.map(([button, textContent]) => [button.dataset.layer, Object.assign(button, { textContent })]));
    for (const [name, { title }] of Object.entries(layers)) {
      const button = buttons.get(name) ?? document.createElement("button");
      button.dataset.layer = name;
      buttons.set(name, Object.assign(button, { textContent: title }));
    }
    this.part("layers").replaceChildren(...buttons.values());
    // The layer last looked at may be of a model that has been switched off.
    if (layers.tumour && !buttons.has(this.state.layer)) this.state.layer = "tumour";
  }

  destroy() {
    this.version = null;
    this.closing.abort();
    this.panes.forEach((pane) => pane.destroy());
  }

  change(settings) {
    sessionStorage.setItem(this.data.id, JSON.stringify(Object.assign(this.state, settings)));
    this.showSecond();
    this.showControls();
    this.draw();
  }

  // The state's `second` is a layer of this slide, or the id of another slide of the case.
  async showSecond() {
    const { second } = this.state;
    const wanted = second && (second in this.data.others ? second : this.data.id);
    if (wanted === (this.secondSlide ?? null)) return;
    this.secondSlide = wanted;
    if (this.panes.length === 2) this.panes.pop().destroy();
    this.lockstep.reset();
    if (wanted === this.data.id) this.addPane("second");
    if (!wanted || wanted === this.data.id) return;
    const other = await fetch(`/slides/${wanted}/size`).then((reply) => reply.json()).catch(() => null);
    if (wanted !== this.secondSlide || this.panes.length === 2 || this.closing.signal.aborted) return;
    if (other) this.addPane("second", { ...other, id: wanted });
    else this.fail("The other slide could not be opened.");
    this.change(other ? {} : { second: "none" });
  }

  // While another slide is being aligned, only it turns.
  turn(degrees = 90) {
    if (!this.panes.every((pane) => pane.isOpen)) return;
    const { aligning } = this.lockstep;
    for (const { osd } of this.panes.slice(aligning ? 1 : 0)) osd.viewport.setRotation((osd.viewport.getRotation() + degrees) % 360, true);
    if (!aligning && !this.state.place) this.panes[0].fit(true);
    this.change({ degrees: this.osd.viewport.getRotation() });
  }

  draw() {
    this.panes.forEach((pane) => pane.draw());
  }

  chooseTool(tool) {
    this.tool = tool;
    this.regions.sketch = this.annotations.sketch = null;
    this.change({});
  }

  zoomTo(power) {
    const { viewport } = this.osd;
    if (power) viewport.zoomTo(viewport.imageToViewportZoom((power * this.data.mpp) / POWER_AT_ONE_MICRON));
    else this.panes[0].fit();
  }

  sideBySide() {
    this.remember();
    this.change({ second: this.state.second ? null : "none" });
  }

  fullScreen() {
    if (document.fullscreenElement) document.exitFullscreen();
    else this.root.requestFullscreen();
  }

  saveField({ detail: clicks }) {
    // The first click of two has saved it, and may have changed the view's shape.
    if (clicks > 1) return this.part("name").focus();
    this.annotations.close();
    this.annotations.keep();
  }

  saveView() {
    saveView(this.panes, this.data.synthetic);
  }

  async copyLink() {
    this.remember();
    const link = linkTo(this.data.id, this.state);
    // Browsers keep the clipboard from pages that are served without TLS.
    const copied = await navigator.clipboard?.writeText(link).then(() => true, () => false);
    this.say(copied ? "Copied. The link reopens this view." : link, copied ? 3000 : 20000);
  }

  showKeys() {
    this.part("keys").hidden = !this.part("keys").hidden;
  }

  say(notice, milliseconds) {
    clearTimeout(this.noticeEnds);
    if (notice) this.noticeEnds = setTimeout(() => this.say(null), milliseconds);
    this.notice = notice;
    this.showControls();
  }

  fail(what) {
    this.say(`${what} Check that ERLens is running and the file is in place, then refresh.`, 60000);
  }

  showPower() {
    const { power } = this.panes[0];
    this.part("magnification").textContent = power ? `${power.toFixed(power < 9.95 ? 1 : 0)}×` : "";
  }

  showValues(point) {
    this.panes.forEach((pane) => pane.showValue(point));
  }

  showControls() {
    const { maps, state } = this;
    const [{ layer }, second] = this.panes;
    const analysed = Boolean(maps?.layers.tumour);
    const offered = [];
    let message = this.notice;
    this.each("layer", (button, name) => {
      button.ariaPressed = name === layer;
      const present = { none: true, tissue: maps, nuclei: maps?.nuclei, ...maps?.layers }[name];
      // This one stays open, to say how a model for it is had.
      button.disabled = !(present || (name === "er_activity" && analysed));
      if (present) offered.push([name, button.textContent]);
    });
    this.each("tool", (button, tool) => {
      button.ariaPressed = tool === this.tool;
      button.disabled = tool === "erase" ? !this.edits.drawn.length : tool !== "arrow" && !this.data.mpp;
      if (tool === this.tool) message = button.dataset.hint;
    });
    this.each("step", (button, way) => (button.disabled = !this.edits.steps[way].length));
    this.each("power", (button, power) => (button.hidden = power > 0 && !this.data.mpp));
    this.each("action", (button, action) => action === "sideBySide" && (button.ariaPressed = Boolean(second)));
    this.root.classList.toggle("erl-drawing", Boolean(this.tool));
    Object.assign(this.part("opacity"), { value: state.opacity, disabled: this.panes.every((pane) => ["none", "nuclei"].includes(pane.layer)) });
    Object.assign(this.part("tumour-only"), { checked: state.tumourOnly, disabled: !this.panes.some((pane) => maps?.layers[pane.layer]) });
    if (analysed && layer === "er_activity" && !maps.layers[layer]) message ??= "This layer needs an ER-activity model: train or import one.";
    if (this.lockstep.aligning) message ??= "Move and turn the right slide until it shows the same place, then choose Move together.";
    if (this.panes.some((pane) => pane.layer === "nuclei" && pane.power < LEAST_POWER)) message ??= "Zoom in to 10× to see each nucleus.";
    if (maps?.live && maps.layers[layer]) message ??= "A rough map so far. It is refined as the slide is read.";
    const unpainted = maps?.layers[layer] && maps.outline.isEmpty && maps.isClipped(layer, state.tumourOnly);
    if (unpainted) message ??= "No tumour is outlined. Draw it, or untick Tumour only to see the whole map.";
    this.part("unsaved").hidden = !this.edits.unsaved;
    this.annotations.showCard();
    this.gallery.showChoice();
    Object.assign(this.part("message"), { hidden: !message, textContent: message });
    second?.showChoice([...offered, ...Object.entries(this.data.others)]);
    this.panes.forEach((pane) => pane.showLegend());
  }
}
