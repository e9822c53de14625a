// What is drawn on the slide, with the edits that the server has yet to show, and their undoing.

import { allEdits, keep, onChange } from "/scripts/outbox.js";
import { upToDate } from "/scripts/rerun.js";

const MOST_STEPS = 50;

// An annotation has an id, and a region is known by its shape.
const identity = ({ id, kind, points, holes = [] }) => id ?? JSON.stringify([kind, points, holes]);

export class Edits {
  drawn = [];
  // By id, the edits that the page's own data may not have yet.
  pending = new Map();
  unsaved = false;

  constructor(view) {
    this.view = view;
    // This tab's edits that can be undone and redone. They outlast a refresh.
    this.steps = JSON.parse(sessionStorage.getItem(`steps ${view.data.id}`)) ?? { undo: [], redo: [] };
  }

  make(edit) {
    this.steps = { undo: [...this.steps.undo, edit].slice(-MOST_STEPS), redo: [] };
    this.send(edit);
  }

  // `way` is "undo" or "redo". Either reverses the last edit of its list.
  step(way) {
    const last = this.steps[way].pop();
    if (!last) return;
    const reversed = { add: last.remove, remove: last.add };
    this.steps[way === "undo" ? "redo" : "undo"].push(reversed);
    this.send(reversed);
  }

  send(edit) {
    sessionStorage.setItem(`steps ${this.view.data.id}`, JSON.stringify(this.steps));
    keep(this.view.data.id, edit);
  }

  follow() {
    onChange(() => this.view.showEdits(), this.view.closing.signal);
  }

  update() {
    const { id, regions, annotations } = this.view.data;
    const unsent = allEdits().filter(({ slide, edit }) => slide === id && !edit.field);
    const ids = new Set(unsent.map(({ edit }) => edit.id));
    for (const { edit } of unsent) this.pending.set(edit.id, edit);
    for (const edit of this.pending.values()) if (!ids.has(edit.id)) edit.leaving ??= this.forget(edit);
    const shown = new Map([...regions, ...annotations].map((each) => [identity(each), each]));
    for (const { add = [], remove = [] } of this.pending.values()) {
      // One that is both removed and added is renamed, and keeps its place.
      for (const each of remove) if (!add.map(identity).includes(identity(each))) shown.delete(identity(each));
      for (const each of add) shown.set(identity(each), each);
    }
    this.drawn = [...shown.values()];
    this.unsaved = unsent.some((kept) => kept.failed);
  }

  // A saved edit stays until the page has been drawn with it, so that nothing blinks.
  async forget(edit) {
    await upToDate();
    this.pending.delete(edit.id);
    if (!this.view.closing.signal.aborted) this.view.showEdits();
  }
}
