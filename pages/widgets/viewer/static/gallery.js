// The fields at each end of each map. A click flies there, and clears the overlay from the field.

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
      viewport.fitBounds(viewport.imageToViewportRectangle(x - side / 6, y - side / 6, (4 * side) / 3, (4 * side) / 3));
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
    if (this.field[2] * scale > 200) context.clearRect(...this.field);
    strokeOnWhite(context, box, "#0b6e75", scale);
  }
}
