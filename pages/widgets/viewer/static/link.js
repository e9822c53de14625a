// A view as a link, and back. It holds the slide's id and no name.

const LAYER = /^[a-z0-9_-]+$/;

export function linkTo(slide, { layer, second, opacity, tumourOnly, place, degrees }) {
  const numbers = [opacity, Number(tumourOnly), ...(place ?? [])].map((number) => Number(number.toPrecision(6)));
  const link = new URL("/slide", location);
  link.search = new URLSearchParams({ slide, view: [layer, second ?? "", ...numbers].join("*"), ...(degrees && { degrees }) });
  return link.href;
}

// A link is followed once, so that a refresh keeps where the user has gone since.
export function savedState(slide) {
  const saved = JSON.parse(sessionStorage.getItem(slide)) ?? {};
  const query = new URLSearchParams(location.search);
  const link = query.get("view");
  const refreshed = performance.getEntriesByType("navigation")[0]?.type === "reload";
  if (!link || (refreshed && link === saved.link)) return saved;
  const [layer, second, ...texts] = link.split("*");
  const [opacity, tumourOnly, ...place] = texts.map(Number);
  if (!LAYER.test(layer) || ![opacity, ...place].every(Number.isFinite)) return saved;
  return { link, layer, second: second || null, opacity, tumourOnly: Boolean(tumourOnly), place: place[2] > 0 ? place : null, degrees: Number(query.get("degrees")) % 360 || 0 };
}
