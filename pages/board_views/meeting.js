// Steps through each case's pictures. Streamlit calls the export on every change of data.

const FORWARD = { ArrowRight: 1, " ": 1, PageDown: 1, ArrowLeft: -1, PageUp: -1 };
const NEXT_CASE = { ArrowDown: 1, ArrowUp: -1 };
const FETCHED_AHEAD = 2;

const made = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

class Meeting {
  closing = new AbortController();
  pictures = new Map();

  constructor(root) {
    this.root = root;
    root.querySelector("[data-move=back]").onclick = () => this.go(this.at - 1);
    root.querySelector("[data-move=on]").onclick = () => this.go(this.at + 1);
    this.part("full").onclick = () => this.fullScreen();
    const { signal } = this.closing;
    document.addEventListener("keydown", (event) => this.pressed(event), { signal });
    document.addEventListener("fullscreenchange", () => (this.part("full").textContent = document.fullscreenElement ? "Leave full screen" : "Full screen"), { signal });
  }

  part(name) {
    return this.root.querySelector(`[data-part="${name}"]`);
  }

  fullScreen() {
    if (document.fullscreenElement) document.exitFullscreen();
    else this.root.requestFullscreen();
    // Or the space bar would press the button again.
    document.activeElement.blur();
  }

  pressed(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea")) return;
    if (key === " " && target.matches("button")) return;
    if (key in FORWARD) this.go(this.at + FORWARD[key]);
    else if (key in NEXT_CASE) this.go(this.steps.findIndex(({ number }) => number === this.steps[this.at].number + NEXT_CASE[key]));
    else if (key.toLowerCase() === "f") this.fullScreen();
    else return;
    event.preventDefault();
  }

  // The place is kept by the step's id, so a refresh or a new order stays with the same patient.
  update({ board, cases }) {
    Object.assign(this, { cases, memory: `meeting ${board}` });
    this.steps = cases.flatMap((owner, at) => owner.steps.map((step) => ({ ...step, owner, number: at + 1 })));
    this.go(Math.max(0, this.steps.findIndex(({ id }) => id === sessionStorage.getItem(this.memory))));
    this.root.hidden = false;
  }

  go(at) {
    if (!this.steps[at]) return;
    this.at = at;
    const { id, owner, number, caption, url, link } = this.steps[at];
    sessionStorage.setItem(this.memory, id);
    const near = this.steps.slice(Math.max(0, at - 1), at + 1 + FETCHED_AHEAD);
    const alt = "The picture could not be loaded. Check that the slide's file is in place.";
    this.pictures = new Map(near.map(({ url: src }) => [src, this.pictures.get(src) ?? Object.assign(new Image(), { src, alt })]));
    this.part("picture").replaceChildren(this.pictures.get(url));
    Object.assign(this.part("link"), { hidden: !link, href: link });
    this.root.querySelector("[data-move=back]").disabled = at === 0;
    this.root.querySelector("[data-move=on]").disabled = at === this.steps.length - 1;
    this.showCase(owner, { caption, place: `Case ${number} of ${this.cases.length}` });
  }

  showCase({ name, synthetic, facts, findings, cautions, risk, icons, why }, more) {
    const { title, value, interval, sentence, later, source, notes = [] } = risk ?? {};
    const texts = { name, why, title, value, interval, source, sentence: `${sentence} ${later}`, ...more };
    for (const [part, text] of Object.entries(texts)) this.part(part).textContent = text;
    for (const [part, lines] of Object.entries({ findings, cautions, notes })) this.part(part).replaceChildren(...lines.map((line) => made("p", line)));
    this.part("synthetic").hidden = !synthetic;
    this.part("risk").hidden = !risk;
    if (risk) this.part("icons").src = icons;
    this.part("facts").replaceChildren(
      ...facts.map(([label, fact]) => {
        const pair = made("div");
        pair.append(made("dt", label), made("dd", fact));
        return pair;
      }),
    );
  }
}

export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".erl-meeting");
  (root.meeting ??= new Meeting(root)).update(data);
  return () => setTimeout(() => root.isConnected || root.meeting.closing.abort());
}
