// Sending a control to the server: one at a time, with its answer where it can be seen.
import { call, NO_ANSWER, Refusal } from "./api.js";
import { element, show } from "./text.js";
import { crawl, events, refresh } from "./watch.js";

// An action changes what is under the pointer: Pause becomes Resume, and the next ban's row moves
// up. Buttons rest for this long afterwards, so that a second click does nothing.
const REST = 800;
let underWay = 0;
let isOutageShown = false;

// Not `disabled`, which would take the keyboard's focus away.
function markButtons() {
  for (const button of document.querySelectorAll(".actions button")) button.ariaDisabled = !mayAct();
  element("panels").ariaDisabled = !mayAct();
}
events.addEventListener("shown", markButtons);
events.addEventListener("recovered", () => isOutageShown && say(""));

export const mayAct = () => !underWay && crawl.state !== "unknown";

export function say(message, error = null) {
  isOutageShown = Boolean(error?.isOutage);
  element("notice").hidden = !message;
  element("answer").classList.toggle("bad", Boolean(error));
  show(element("answer"), message);
}

// `describe` makes a message of the server's answer, once the page shows its effect. `apply` gets
// the answer before that. Gives whether the server accepted.
export async function act(path, { query, body, apply }, describe) {
  underWay += 1;
  markButtons();
  try {
    const response = await call(path, { query: { crawl: crawl.name ?? "", ...query }, body });
    const answer = await response.json();
    apply?.(answer);
    await refresh();
    say(describe(answer));
    return true;
  } catch (error) {
    const refusal = error instanceof Refusal ? error : new Refusal(0, NO_ANSWER);
    say(refusal.message, refusal);
    return false;
  } finally {
    setTimeout(() => {
      underWay -= 1;
      markButtons();
    }, REST);
  }
}

export function onClick(id, action) {
  element(id).addEventListener("click", () => mayAct() && action());
}

// The form is cleared if `action` gives true. A form is not moved by an action, so it waits only
// for its own answer.
export function onSubmit(id, action) {
  const form = element(id);
  let isSending = false;
  form.addEventListener("input", () => element("answer").matches(".bad") && say(""));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    if (await action(form.elements)) form.reset();
    isSending = false;
  });
}
