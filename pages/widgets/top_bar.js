export default function ({ parentElement, data, setStateValue }) {
  const root = parentElement.querySelector(".erl-top");
  import(`${location.origin}/scripts/page.js`).then(({ update }) => update(root, data, (run) => setStateValue("run", run)));
}
