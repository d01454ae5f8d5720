// Putting text in the page. It never becomes markup.
export const element = (id) => document.getElementById(id);

export const create = (name, properties) => Object.assign(document.createElement(name), properties);

export const lines = (...parts) => parts.filter(Boolean).join("\n");

export const counted = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// Shows a message, with `commands` as code, or hides the element if the message is empty.
export function show(target, message) {
  target.hidden = !message;
  if (target.dataset.message === message) return; // or a screen reader would say it again
  target.dataset.message = message;
  const parts = message
    .split(/`([^`]+)`/)
    .map((text, n) => (n % 2 ? create("code", { textContent: text }) : text));
  target.replaceChildren(...parts);
}
