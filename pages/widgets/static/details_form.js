// A case's details, saved as they are entered. They can be entered while the server is away too.

import { allEdits, discard, keep, onChange, saveNow } from "./outbox.js";

// A pause in typing. Each save is a step in the case's history, so one per key would be too many.
const PAUSE_MS = 1500;

class Field {
  constructor(form, root) {
    Object.assign(this, { form, root, name: root.dataset.field, conflict: form.template("conflict") });
    this.stored = form.data.details[this.name];
    root.append(this.conflict);
    this.conflict.querySelector("[data-keep=mine]").onclick = () => this.resolve(true);
    this.conflict.querySelector("[data-keep=other]").onclick = () => this.resolve(false);
  }

  get unsent() {
    return allEdits().findLast(({ slide, edit }) => edit.field === this.name && this.form.data.slides.includes(slide));
  }

  enter(value, delay) {
    const { unsent } = this;
    const replaces = unsent?.edit.replaces ?? [this.stored];
    // One that was due may have been saved, though no answer has come.
    if (unsent && (unsent.failed || unsent.due <= Date.now())) replaces.push(unsent.edit.value);
    keep(unsent?.slide ?? this.form.data.slide, { field: this.name, value, replaces }, delay);
  }

  resolve(mine) {
    const { unsent } = this;
    this.showing = null;
    this.stored = unsent.conflict.stored;
    discard(unsent);
    if (mine) this.enter(unsent.edit.value, 0);
  }

  show() {
    const { unsent } = this;
    if (this.showing && !unsent) this.stored = this.showing.edit.value;
    this.showing = unsent;
    this.conflict.hidden = !unsent?.conflict;
    if (unsent?.conflict) this.conflict.querySelector("q").textContent = this.words(unsent.conflict.stored) || "nothing";
    this.showValue(unsent ? unsent.edit.value : this.stored);
    // While a field is invalid, clicks.js gives no file.
    const stuck = unsent?.conflict || unsent?.failed;
    this.root.querySelector("input, textarea, [role=radio]").setCustomValidity(stuck ? "This is not saved yet." : "");
  }
}

class Typed extends Field {
  constructor(form, root) {
    super(form, root);
    this.box = root.querySelector("input, textarea");
    this.box.oninput = () => this.typed();
    this.box.onblur = saveNow;
    this.box.onkeydown = ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (this.isNumber || ctrlKey || metaKey)) saveNow();
    };
  }

  get isNumber() {
    return this.box.type === "number";
  }

  words(value) {
    return String(value ?? "");
  }

  typed() {
    const { box, unsent } = this;
    this.impossible = ["badInput", "rangeUnderflow", "rangeOverflow", "stepMismatch"].some((fault) => box.validity[fault]);
    if (!this.impossible) this.enter(this.isNumber ? (box.value ? Number(box.value) : null) : box.value, PAUSE_MS);
    // The 20 on the way to 200 was never meant.
    else if (unsent) this.enter(unsent.edit.replaces[0], PAUSE_MS);
    else this.form.show();
  }

  showValue(value) {
    const { box } = this;
    const same = this.isNumber && box.value ? Number(box.value) === value : box.value === this.words(value);
    if (!same && !this.impossible) box.value = this.words(value);
    if (!this.isNumber) box.maxLength = Math.max(this.form.data.longestNotes, this.stored.length);
  }
}

class Choice extends Field {
  constructor(form, root) {
    super(form, root);
    this.options = new Map(form.data.options[this.name]);
    this.buttons = [...this.options].map(([value, textContent]) => {
      const onclick = () => this.enter(value === this.value ? null : value, 0);
      return [value, Object.assign(document.createElement("button"), { role: "radio", textContent, onclick })];
    });
    root.querySelector("[role=radiogroup]").append(...this.buttons.map(([, button]) => button));
  }

  words(value) {
    return this.options.get(value) ?? value;
  }

  showValue(value) {
    this.value = value;
    for (const [own, button] of this.buttons) button.ariaChecked = own === value;
  }
}

export class DetailsForm {
  closing = new AbortController();
  turn = 0;

  constructor(root, data) {
    Object.assign(this, { root, data });
    if (!("notes" in data.details)) root.querySelector("[data-field=notes]").remove();
    Object.assign(root.querySelector("input"), { min: data.ages[0], max: data.ages[1] });
    this.fields = [...root.querySelectorAll("[data-field]")].map((part) => new (part.dataset.field in data.options ? Choice : Typed)(this, part));
    onChange(() => this.show(), this.closing.signal);
    this.show();
  }

  template(name) {
    return this.root.querySelector(`template[data-part=${name}]`).content.firstElementChild.cloneNode(true);
  }

  // The page's own values may have been read before the last save, so they only prompt a look.
  async update(data) {
    this.data = data;
    if (this.fields.every(({ name, stored }) => data.details[name] === stored)) return;
    const turn = ++this.turn;
    const details = await fetch(`/slides/${data.slide}/details`).then((response) => response.json()).catch(() => null);
    if (!details || turn !== this.turn) return;
    for (const field of this.fields) field.stored = details[field.name];
    this.show();
  }

  show() {
    this.turn++;
    this.fields.forEach((field) => field.show());
    const unsent = this.fields.map((field) => field.showing).filter(Boolean);
    const problem =
      (this.fields.some((field) => field.impossible) && `Not saved: an age is a whole number from ${this.data.ages.join(" to ")}.`) ||
      (unsent.some((kept) => kept.conflict) && "Not saved: choose which to keep.") ||
      (unsent.some((kept) => kept.failed) && "Not saved yet. It is kept in this browser until ERLens can save it.");
    const status = this.root.querySelector("[role=status]");
    status.textContent = problem || (unsent.length ? "Saving…" : "Saved with the case.");
    status.classList.toggle("erl-problem", Boolean(problem));
  }

  destroy() {
    this.closing.abort();
    saveNow();
  }
}
