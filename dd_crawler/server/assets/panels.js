// Updating the panels in place. The server has escaped their text.
import { element } from "./text.js";

// A row must not move between the press and the release of a click on its button.
let isPressed = false;
document.addEventListener("pointerdown", ({ target }) => (isPressed = "action" in target.dataset));
for (const end of ["pointerup", "pointercancel"]) {
  document.addEventListener(end, () => (isPressed = false));
}

export function showPanels(fresh) {
  if (isPressed) return;
  const panels = element("panels");
  const focused = document.activeElement;
  updateChildren(panels, fresh);
  if (focused.isConnected) return;
  // The focus follows its button to another row, and never passes to another site's button.
  const twin = [...panels.querySelectorAll("button")].find(
    ({ ariaLabel }) => ariaLabel === focused.ariaLabel,
  );
  (twin ?? panels).focus({ preventScroll: true });
}

// Only what has changed is replaced, so that a selection elsewhere stays.
function updateChildren(old, fresh) {
  const children = [...fresh.childNodes];
  [...old.childNodes].slice(children.length).forEach((child) => child.remove());
  children.forEach((child, n) => {
    const present = old.childNodes[n];
    if (!present) old.append(child);
    else if (!present.cloneNode().isEqualNode(child.cloneNode())) present.replaceWith(child);
    else if (!present.isEqualNode(child)) updateChildren(present, child);
  });
}
