export default function ({ parentElement, data: name }) {
  if (parentElement.querySelector("button")) return;
  parentElement.classList.add("erl-save");
  const style = document.createElement("style");
  style.textContent = `
    .erl-save { text-align: right; }
    .erl-save button { all: unset; cursor: pointer; margin-left: 1em; font-size: 0.85rem; color: var(--st-link-color); }
    .erl-save button:is(:hover, :focus-visible) { text-decoration: underline; }`;
  parentElement.append(style);
  for (const format of ["svg", "png"]) {
    const button = document.createElement("button");
    button.textContent = `Save as ${format.toUpperCase()}`;
    button.onclick = () => {
      const chart = document.querySelector(`.st-key-figure-${name} .js-plotly-plot`);
      // Black on white whatever the theme, as it is bound for a slide or a paper.
      const layout = { ...chart.layout, template: {}, paper_bgcolor: "#fff", plot_bgcolor: "#fff" };
      layout.font = { ...layout.font, color: "#222", family: "Arial, sans-serif" };
      const size = { width: chart.clientWidth, height: chart.clientHeight, scale: format === "png" ? 3 : 1 };
      window.Plotly.downloadImage({ data: chart.data, layout }, { format, filename: name, ...size });
    };
    parentElement.append(button);
  }
}
