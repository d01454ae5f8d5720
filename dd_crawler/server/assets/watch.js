// Polls the server, and shows the chosen crawl or says why it cannot.
import { call, NO_ANSWER, Refusal, token } from "./api.js";
import { showPanels } from "./panels.js";
import { element, show } from "./text.js";

const INTERVAL = 1000;
const HIDDEN_INTERVAL = 10_000; // only the tab's title can be seen
const LATE = 4000; // a server that takes longer is shown as not answering
const TIMEOUT = 20_000;

// The chosen crawl: its `name`, and from the server its `state`, a `note` if nothing runs, and
// `hosted` ("running" or "ended") if the server started it.
export const crawl = { name: new URLSearchParams(location.search).get("crawl") };
// It sends "shown" after each update, and "recovered" when the server answers again.
export const events = new EventTarget();
let started = 0;
let settled = 0;
let answeredAt = null;
let isInTrouble = false;

export function choose(name) {
  settled = started; // answers that are on their way are about another crawl
  remember(name);
}

// The name goes into the address, so that a reload shows the same crawl.
function remember(name) {
  crawl.name = name;
  history.replaceState(null, "", name ? `?${new URLSearchParams({ crawl: name })}` : "./");
}

export async function watch() {
  document.addEventListener("visibilitychange", refresh);
  for (;;) {
    await refresh();
    await new Promise((done) => setTimeout(done, document.hidden ? HIDDEN_INTERVAL : INTERVAL));
  }
}

export async function refresh() {
  const number = ++started;
  const isCurrent = () => number > settled; // answers may come out of order
  const late = setTimeout(() => isCurrent() && showTrouble(new Refusal(0, NO_ANSWER)), LATE);
  try {
    const panels = await fetchPanels();
    if (isCurrent()) showCrawl(panels);
  } catch (error) {
    if (isCurrent()) showTrouble(error instanceof Refusal ? error : new Refusal(0, NO_ANSWER));
  }
  clearTimeout(late);
  settled = Math.max(settled, number);
}

// Null if there is no crawl.
async function fetchPanels() {
  const { crawls } = await (await call("crawls", { timeout: TIMEOUT })).json();
  if (!crawl.name && !crawls.length) return null;
  if (!crawl.name) remember(crawls[0]);
  listCrawls([...new Set([crawl.name, ...crawls])].sort());
  const response = await call("panels", { query: { crawl: crawl.name }, timeout: TIMEOUT });
  return new DOMParser().parseFromString(await response.text(), "text/html").body.firstChild;
}

function listCrawls(names) {
  const select = element("crawl");
  if (names.join("\n") !== [...select.options].map(({ value }) => value).join("\n")) {
    select.replaceChildren(...names.map((name) => new Option(name, name)));
  }
  select.value = crawl.name;
  select.hidden = false;
}

function showCrawl(panels) {
  Object.assign(crawl, { state: "", note: "", hosted: "" }, panels?.dataset);
  showPanels(panels ?? document.createElement("div"));
  showState(crawl.state);
  for (const part of document.querySelectorAll(".on-crawl")) part.hidden = !panels;
  element("crawl").hidden = !panels;
  element("empty").hidden = Boolean(panels);
  element("unlock").hidden = true;
  show(element("trouble"), "");
  answeredAt = new Date();
  if (isInTrouble) events.dispatchEvent(new Event("recovered"));
  setTrouble(false);
}

function showTrouble({ status, message }) {
  const isLocked = status === 401;
  const age = answeredAt ? `\nThis page is from ${answeredAt.toLocaleTimeString()}.` : "";
  const lockedText = token.get() ? "That token is wrong." : "";
  show(element("trouble"), isLocked ? lockedText : message + age);
  element("unlock").hidden = !isLocked;
  showState(answeredAt ? "unknown" : "");
  setTrouble(true);
}

function showState(state) {
  crawl.state = element("state").dataset.state = state;
  show(element("state"), state);
  document.title = state && crawl.name ? `${crawl.name}: ${state} - dd-crawler` : "dd-crawler";
}

function setTrouble(isOn) {
  isInTrouble = isOn;
  document.body.classList.toggle("stale", isOn);
  events.dispatchEvent(new Event("shown"));
}
