// The fields at each end of each map. A click flies there.

import { strokeOnWhite } from "./regions.js";

export class Gallery {
  constructor(view) {
    this.view = view;
    this.element = view.part("gallery");
  }

  get buttons() {
    return [...this.element.querySelectorAll("button")];
  }

  show(galleries) {
    if (JSON.stringify(galleries) === this.shown) return;
    Object.assign(this, { shown: JSON.stringify(galleries), field: null });
    const sections = Object.entries(galleries).map(([title, fields]) => {
      const section = Object.assign(document.createElement("section"), { ariaLabel: title });
      section.append(Object.assign(document.createElement("small"), { textContent: title }));
      section.append(...fields.map((field, at) => this.button(`${title} ${at + 1}`, field)));
      return section;
    });
    this.element.replaceChildren(...sections);
    this.element.hidden = !sections.length;
  }

  button(name, [x, y, side, value]) {
    const button = Object.assign(document.createElement("button"), { ariaLabel: name, title: `${value.toFixed(2)} on the map` });
    button.append(Object.assign(new Image(), { alt: "", src: `/slides/${this.view.data.id}/fields/${x}_${y}.jpg` }));
    button.onclick = () => {
      const { viewport } = this.view.osd;
      this.field = [x, y, side, side];
      this.buttons.forEach((other) => (other.ariaPressed = other === button));
      const { x: width, y: height } = viewport.getContainerSize();
      viewport.zoomTo(viewport.imageToViewportZoom((0.75 * Math.min(width, height)) / side)).panTo(viewport.imageToViewportCoordinates(x + side / 2, y + side / 2));
      this.view.draw();
    };
    return button;
  }

  next() {
    const { buttons } = this;
    buttons[(buttons.findIndex((button) => button.ariaPressed === "true") + 1) % buttons.length]?.click();
  }

  draw(context, scale) {
    if (!this.field) return;
    const box = new Path2D();
    box.rect(...this.field);
    strokeOnWhite(context, box, "#0b6e75", scale);
  }
}
