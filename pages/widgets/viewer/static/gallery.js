// The saved fields, and those at each end of each map. A click flies there.

import { boxOf } from "./annotations.js";

// How much of the view a field fills. A saved one was a whole view.
const FILL = { field: 0.96, suggested: 0.75 };

const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

export class Gallery {
  // Each button's field.
  fields = new Map();

  constructor(view) {
    this.view = view;
    this.element = view.part("gallery");
  }

  show() {
    const { annotations, data } = this.view;
    const saved = annotations.of("field").map((field) => ({ ...field, hint: annotations.nameOf(field) }));
    const groups = Object.entries(data.galleries).map(([name, fields]) => [
      name,
      fields.map(([x, y, side, value]) => ({ kind: "suggested", name, points: [[x, y], [x + side, y + side]], hint: `${value.toFixed(2)} on the map` })),
    ]);
    if (saved.length) groups.unshift(["Saved fields", saved]);
    const rejected = annotations.of("rejected");
    const content = JSON.stringify([groups, rejected]);
    if (content === this.shown) return;
    this.shown = content;
    this.fields.clear();
    const parts = groups.map(([title, fields]) => {
      const section = made("section", { ariaLabel: title });
      section.append(made("small", { textContent: title }), ...fields.map((field, at) => this.button(`${title} ${at + 1}`, field)));
      return section;
    });
    const restore = () => this.view.edits.make({ remove: rejected });
    if (rejected.length) parts.push(made("button", { className: "erl-restore", textContent: `Restore ${rejected.length} rejected`, onclick: restore }));
    this.element.replaceChildren(...parts);
    this.element.hidden = !parts.length;
  }

  button(ariaLabel, field) {
    const button = made("button", { ariaLabel, title: field.hint, onclick: () => this.visit(field) });
    button.append(made("img", { alt: "", src: `/slides/${this.view.data.id}/fields/${field.points.flat().map(Math.round).join("_")}.jpg` }));
    this.fields.set(button, field);
    return button;
  }

  visit(field) {
    const { viewport } = this.view.osd;
    const box = new OpenSeadragon.Rect(...boxOf(field));
    const { width, height } = box.rotate(viewport.getRotation()).getBoundingBox();
    const room = viewport.getContainerSize();
    viewport.zoomTo(viewport.imageToViewportZoom(FILL[field.kind] * Math.min(room.x / width, room.y / height)));
    viewport.panTo(viewport.imageToViewportCoordinates(box.getCenter()));
    this.view.annotations.choose(field.id ?? field);
  }

  isChosen(field) {
    const { chosen } = this.view.annotations;
    return chosen?.kind === field.kind && String(chosen.points) === String(field.points);
  }

  showChoice() {
    for (const [button, field] of this.fields) button.ariaPressed = this.isChosen(field);
  }

  next() {
    const fields = [...this.fields.values()];
    if (fields.length) this.visit(fields[(fields.findIndex((field) => this.isChosen(field)) + 1) % fields.length]);
  }
}
