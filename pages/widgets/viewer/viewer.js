// Streamlit calls this on every change of data; the viewer itself is made once and kept.
export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".erl-viewer");
  root.ready ??= import(`${location.origin}/viewer/slide_view.js`).then(({ SlideView }) => new SlideView(root, data));
  root.ready.then((view) => view.update(data));
  return () => setTimeout(() => root.isConnected || root.ready.then((view) => view.destroy()));
}
