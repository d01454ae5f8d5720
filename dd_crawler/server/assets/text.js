// Putting text in the page. It never becomes markup.
export const element = (id) => document.getElementById(id);

export const counted = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// Shows a message, with `commands` as code, or hides the element if the message is empty.
export function show(target, message) {
  target.hidden = !message;
  if (target.dataset.message === message) return; // or a screen reader would say it again
  target.dataset.message = message;
  const parts = message.split(/`([^`]+)`/).map((text, n) => {
    if (n % 2 === 0) return text;
    return Object.assign(document.createElement("code"), { textContent: text });
  });
  target.replaceChildren(...parts);
}
