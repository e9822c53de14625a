// What is on screen as a PNG, with a scale bar and a legend under each pane.

const FOOT = 74;
const LEGEND = 250;

export function saveView(panes, synthetic) {
  const density = window.devicePixelRatio;
  const { clientWidth: width, clientHeight: height } = panes[0].overlay;
  const sheet = Object.assign(document.createElement("canvas"), {
    width: (panes.length * (width + 4) - 4) * density,
    height: (height + FOOT) * density,
  });
  const context = sheet.getContext("2d");
  context.scale(density, density);
  context.fillStyle = "#fff";
  context.fillRect(0, 0, sheet.width, sheet.height);
  for (const pane of panes) {
    for (const layer of [pane.osd.drawer.canvas, pane.overlay]) context.drawImage(layer, 0, 0, width, height);
    const { scaleBar, legend } = pane;
    write(context, `ERLens. ${synthetic ? "Synthetic" : "Research use only"}.`, 12, height + 64, "11px");
    if (scaleBar) {
      write(context, scaleBar.text, 12, height + 22);
      context.fillRect(12, height + 29, scaleBar.width, 4);
    }
    if (legend) drawLegend(context, legend, width - LEGEND - 12, height);
    context.translate(width + 4, 0);
  }
  Object.assign(document.createElement("a"), { download: "view.png", href: sheet.toDataURL() }).click();
}

function drawLegend(context, { title, stops, ends, swatches, quantity }, x, y) {
  write(context, title, x, y + 17, "bold 13px");
  write(context, quantity, x, y + 66, "11px");
  swatches?.forEach(([name, colour], at) => {
    const left = x + [0, 75, 178][at];
    write(context, name, left + 16, y + 41);
    context.fillStyle = colour;
    context.fillRect(left, y + 30, 12, 12);
  });
  if (!stops) return;
  write(context, ends[0], x, y + 50);
  write(context, ends[1], x + LEGEND, y + 50, "13px", "right");
  const ramp = context.createLinearGradient(x, 0, x + LEGEND, 0);
  stops.forEach((colour, at) => ramp.addColorStop(at / (stops.length - 1), colour));
  context.fillStyle = ramp;
  context.fillRect(x, y + 24, LEGEND, 11);
}

function write(context, text, x, y, size = "13px", textAlign = "left") {
  Object.assign(context, { font: `${size} sans-serif`, fillStyle: "#1c2733", textAlign }).fillText(text, x, y);
}
