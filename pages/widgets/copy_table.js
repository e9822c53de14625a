export default function ({ parentElement, data }) {
  if (!parentElement.querySelector("button")) {
    parentElement.classList.add("erl-save");
    const style = document.createElement("style");
    style.textContent = `
      .erl-save button { all: unset; cursor: pointer; white-space: nowrap; font-size: 0.875rem; }
      .erl-save button:is(:hover, :focus-visible) { color: var(--st-primary-color); text-decoration: underline; }`;
    parentElement.append(style, document.createElement("button"));
  }
  const button = parentElement.querySelector("button");
  button.textContent = "Copy for Word";
  // The Clipboard API is missing from a page that is served without HTTPS; this works on any.
  button.onclick = () => {
    const fill = (event) => {
      event.clipboardData.setData("text/html", data.html);
      event.clipboardData.setData("text/plain", data.text);
      event.preventDefault();
      button.textContent = "Copied";
    };
    document.addEventListener("copy", fill);
    document.execCommand("copy");
    document.removeEventListener("copy", fill);
  };
}
