// Streamlit calls this on every change of data; the form itself is made once and kept.
export default function ({ parentElement, data }) {
  const root = parentElement.querySelector(".erl-details");
  root.ready ??= import(`${location.origin}/scripts/details_form.js`).then(({ DetailsForm }) => new DetailsForm(root, data));
  root.ready.then((form) => {
    root.hidden = false;
    form.update(data);
  });
  return () => setTimeout(() => root.isConnected || root.ready.then((form) => form.destroy()));
}
