// A case's details, saved as they are entered. They can be entered while the server is away too.

import { allEdits, discard, keep, onChange, saveNow } from "./outbox.js";

// A pause in typing. Each save is a step in the case's history, so one per key would be too many.
const PAUSE_MS = 1500;

const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

class Field {
  constructor(form, about, control) {
    Object.assign(this, { form, about, name: about.name, root: made("div"), conflict: form.template("conflict") });
    this.stored = form.data.details[this.name];
    // A label would pass a click on its text to the first button.
    const label = made(control.role ? "div" : "label", { textContent: about.label });
    label.append(control);
    this.root.dataset.field = this.name;
    this.root.append(label, this.conflict);
    this.conflict.querySelector("[data-keep=mine]").onclick = () => this.resolve(true);
    this.conflict.querySelector("[data-keep=other]").onclick = () => this.resolve(false);
  }

  words(value) {
    return new Map(this.about.options).get(value) ?? String(value ?? "");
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
    this.root.querySelector("input, textarea, select, [role=radio]").setCustomValidity(stuck ? "This is not saved yet." : "");
  }
}

class Typed extends Field {
  constructor(form, about) {
    const { name, kind, placeholder, whole } = about;
    const box = name === "notes" ? made("textarea", { rows: 2 }) : made("input", { type: kind, step: whole ? 1 : "any" });
    super(form, about, Object.assign(box, { placeholder, autocomplete: "off" }));
    this.box = box;
    // A year of five digits is no date to the server.
    if (kind === "date") Object.assign(box, { min: "1900-01-01", max: "2999-12-31" });
    box.oninput = () => this.typed();
    box.onblur = saveNow;
    box.onkeydown = ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (name !== "notes" || ctrlKey || metaKey)) saveNow();
    };
  }

  get value() {
    const { value } = this.box;
    return { text: value, date: value || null, number: value ? Number(value) : null }[this.about.kind];
  }

  typed() {
    const { box, unsent } = this;
    this.impossible = ["badInput", "rangeUnderflow", "rangeOverflow", "stepMismatch"].some((fault) => box.validity[fault]);
    if (!this.impossible) this.enter(this.value, PAUSE_MS);
    // The 20 on the way to 200 was never meant.
    else if (unsent) this.enter(unsent.edit.replaces[0], PAUSE_MS);
    else this.form.show();
  }

  // The limits stretch to what a table or a grouping has stored.
  showValue(value) {
    const { box, stored, about: { kind, limits: [low, high] } } = this;
    if (this.value !== value && !this.impossible) box.value = this.words(value);
    if (kind === "text") box.maxLength = Math.max(high, stored.length);
    if (kind === "number") Object.assign(box, { min: Math.min(low, stored ?? low), max: Math.max(high, stored ?? high) });
  }
}

class Choice extends Field {
  constructor(form, about) {
    const group = made("div", { role: "radiogroup", ariaLabel: about.label });
    super(form, about, group);
    this.buttons = about.options.map(([value, textContent]) => {
      const onclick = () => this.enter(value === this.value ? null : value, 0);
      return [value, made("button", { role: "radio", textContent, onclick })];
    });
    group.append(...this.buttons.map(([, button]) => button));
  }

  showValue(value) {
    this.value = value;
    for (const [own, button] of this.buttons) button.ariaChecked = own === value;
  }
}

// For choices that are too long to stand in a row.
class Menu extends Field {
  constructor(form, about) {
    const menu = made("select", { ariaLabel: about.label });
    super(form, about, menu);
    this.menu = menu;
    menu.append(...[["", about.placeholder], ...about.options].map(([value, text]) => new Option(text, value)));
    menu.onchange = () => this.enter(menu.value || null, 0);
  }

  showValue(value) {
    this.menu.value = value ?? "";
  }
}

export class DetailsForm {
  closing = new AbortController();
  turn = 0;

  constructor(root, data) {
    Object.assign(this, { root, data });
    this.fields = data.fields.map((about) => new (about.kind !== "choice" ? Typed : about.placeholder ? Menu : Choice)(this, about));
    root.querySelector("[data-part=fields]").append(...this.fields.map((field) => field.root));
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
    const impossible = this.fields.find((field) => field.impossible);
    const problem =
      (impossible && `Not saved: ${impossible.about.rule}`) ||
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
