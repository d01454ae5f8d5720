// Shows a crawl's sampled pages, and sends labels to the HTTP API. All that comes from the server is
// put in the page as text, and every address is relative, so that a proxy may add a prefix.
const REFRESH = 3000;
const PATIENCE = 60_000;
const PAGE_SIZE = 30;
const element = (id) => document.getElementById(id);
const given = new URLSearchParams(location.search);
const shown = { crawl: given.get("crawl"), view: given.get("view") ?? "unsure", site: given.get("site") ?? "" };
const list = element("pages");
const undos = [];
const pageOf = new WeakMap(); // by list item
let top = PAGE_SIZE;
let latest = null; // the last answer from /pages
let asked = 0;
let sending = Promise.resolve();
let isEditing = false;

async function call(path, query = {}, body = undefined) {
  const token = sessionStorage.getItem("token")?.replace(/[^ -~]/g, "?");
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(PATIENCE),
  }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  const message = answer?.error ?? "The server does not answer. Is `dd-crawler serve` running?";
  throw Object.assign(new Error(message), { status: response?.status });
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text; // or a selection would be lost
}

function showLabel(buttons, label) {
  for (const button of buttons) {
    if (button.dataset.label === "none") button.hidden = !label;
    else button.ariaPressed = button.dataset.label === label;
  }
}

function fill(item, page) {
  pageOf.set(item, page);
  const part = (selector) => item.querySelector(selector);
  setText(part(".score"), page.score?.toFixed(2) ?? "?");
  part(".score").classList.toggle("relevant", page.score >= latest.threshold);
  setText(part("a"), page.title || page.readable_url);
  if (/^https?:/.test(page.url)) part("a").href = page.url;
  setText(part(".url"), page.readable_url);
  setText(part(".excerpt"), page.excerpt);
  setText(part(".reasons"), page.reasons.join(" · "));
  showLabel(item.querySelectorAll("button:not([data-site])"), page.label);
  showLabel(item.querySelectorAll("button[data-site]"), page.site_label);
  return item;
}

// While the user is in the list, no row moves: a click or a key must reach the page that was seen.
const isHeld = () => list.matches(":focus-within") || (list.matches(":hover") && matchMedia("(hover)").matches);

function showPages(mayMove) {
  const items = new Map([...list.children].map((item) => [pageOf.get(item).url, item]));
  const isKept = !mayMove && isHeld();
  const fresh = latest.pages.map((page) =>
    fill(items.get(page.url) ?? element("page").content.firstElementChild.cloneNode(true), page),
  );
  const isSame = fresh.length === items.size && fresh.every((item, n) => item === list.children[n]);
  if (!isKept && !isSame) list.replaceChildren(...fresh);
  const rows = list.children.length;
  setText(element("count"), rows ? `${rows} of ${Math.max(latest.total, rows)} sampled pages` : "No pages here yet");
  element("more").hidden = latest.total <= top;
}

function showSites() {
  const sites = new Map(latest.sites.map(({ site, label }) => [site, label]));
  const names = [...new Set([...sites.keys(), shown.site])].filter(Boolean).sort();
  const select = element("site");
  if (document.activeElement !== select || !select.options.length) {
    const option = (name) => new Option(sites.get(name) ? `${name} (${sites.get(name)})` : name, name);
    select.replaceChildren(new Option("All sites", ""), ...names.map(option));
    select.value = shown.site;
  }
  element("site-labels").hidden = !shown.site;
  showLabel(element("site-labels").children, sites.get(shown.site));
}

const asTyped = ({ topic, not_topic, keywords }) => ({ topic, not_topic, keywords: keywords.join(", ") });

function show(mayMove) {
  showPages(mayMove);
  showSites();
  for (const side of ["words_for", "words_against"]) setText(element(side), latest[side].join(", ") || "None yet");
  for (const [name, text] of isEditing ? [] : Object.entries(asTyped(latest))) {
    element("topic").elements[name].value = text;
  }
  element("narrowed").hidden = !latest.narrowed;
  element("review").hidden = false;
}

async function refresh(mayMove = false) {
  const number = ++asked;
  let trouble = null;
  try {
    shown.crawl ||= (await call("crawls")).crawls[0];
    if (!shown.crawl) throw new Error("There is no crawl yet. Start one with `dd-crawler run`.");
    setText(element("crawl"), shown.crawl);
    element("back").search = new URLSearchParams({ crawl: shown.crawl });
    const answer = await call("pages", { ...shown, top });
    if (number !== asked) return; // a later question has overtaken it
    latest = answer;
    show(mayMove);
  } catch (error) {
    trouble = error;
  }
  const isLocked = trouble?.status === 401;
  const lockedText = sessionStorage.getItem("token") ? "That token is wrong." : "";
  setText(element("trouble"), isLocked ? lockedText : (trouble?.message ?? ""));
  element("trouble").hidden = !element("trouble").textContent;
  element("unlock").hidden = !isLocked;
  element("review").classList.toggle("stale", Boolean(trouble));
}

function choose(change) {
  Object.assign(shown, change);
  history.replaceState(null, "", `?${new URLSearchParams(Object.entries(shown).filter(([, value]) => value))}`);
  for (const button of element("views").children) button.ariaPressed = button.dataset.view === shown.view;
  list.replaceChildren();
  return refresh(true);
}

// Corrections go one at a time and in order. `step` gives what to say.
function send(step) {
  sending = sending.then(async () => {
    let isDone = true;
    const said = await step().catch((error) => ((isDone = false), error.message));
    if (said) setText(element("answer"), said);
    element("answer").className = isDone ? "" : "bad";
    element("undo").hidden = !undos.length;
    element("result").hidden = !element("answer").textContent;
    refresh();
  });
  return sending;
}

const post = (path, body) => call(path, { crawl: shown.crawl }, body);

async function postLabel(target, label, site, name) {
  const answer = await post("label", { target, label, site });
  const score = { wanted: 1, unwanted: 0 }[answer.label]; // a labelled page may get no refresh
  for (const item of list.children) {
    const page = pageOf.get(item);
    if (site && page.site === answer.target) fill(item, { ...page, site_label: answer.label });
    if (!site && page.url === target) fill(item, { ...page, label: answer.label, score });
  }
  return [answer, answer.label ? `Marked ${name} ${answer.label}.` : `Took the label off ${name}.`];
}

// A button sets its label and never toggles it, so a second click changes nothing.
function label(target, wanted, site, name) {
  return send(async () => {
    const [answer, said] = await postLabel(target, wanted, site, name);
    if (answer.label !== answer.before) {
      undos.push(async () => (await postLabel(target, answer.before ?? "none", site, name))[1]);
    }
    return said;
  });
}

function labelItem(item, wanted, isSite) {
  const { url, site, title, readable_url } = pageOf.get(item);
  const name = isSite ? `the site ${site}` : `“${(title || readable_url).slice(0, 60)}”`;
  return label(isSite ? site : url, wanted, isSite, name);
}

function undo() {
  send(async () => {
    const said = await undos.at(-1)?.();
    undos.pop();
    return said && `Undone. ${said}`;
  });
}

async function move(item, step) {
  const next = item ? item[step > 0 ? "nextElementSibling" : "previousElementSibling"] : list.firstElementChild;
  if (next || step < 0) return next?.focus();
  await sending;
  if (shown.view === "unsure") await choose({});
  list.querySelector(shown.view === "unsure" ? "li" : "li:last-child")?.focus();
}

// The second click of a double click would undo one step more than was meant.
const onClick = (id, act) => element(id).addEventListener("click", (event) => event.detail < 2 && act(event.target));

function onSubmit(id, act) {
  element(id).addEventListener("submit", (event) => {
    event.preventDefault();
    act(element(id).elements);
  });
}

onClick("undo", undo);
onClick("views", ({ dataset }) => dataset.view && choose({ view: dataset.view }));
onClick("more", () => ((top = Math.min(1000, top + PAGE_SIZE)), refresh(true)));
onClick("widen", () => send(async () => `Widened. URLs queued again: ${(await post("widen", {})).queued}.`));
onClick("site-labels", ({ dataset }) => dataset.label && label(shown.site, dataset.label, true, `the site ${shown.site}`));
onClick("pages", (target) => {
  if (!target.dataset.label) return;
  const item = target.closest("li");
  if (target.dataset.label === "none" || !item.matches(":focus-within")) item.focus({ preventScroll: true });
  labelItem(item, target.dataset.label, "site" in target.dataset);
});
element("site").addEventListener("change", ({ target }) => choose({ site: target.value }));
element("topic").addEventListener("input", () => (isEditing = true));
onSubmit("unlock", ({ token }) => {
  sessionStorage.setItem("token", token.value.trim());
  token.value = "";
  refresh();
});
onSubmit("topic", ({ topic, not_topic, keywords }) => {
  const body = { topic: topic.value, not_topic: topic.value.trim() && not_topic.value, keywords: keywords.value };
  send(async () => {
    const answer = await post("topic", body);
    const before = asTyped(answer.before);
    isEditing = false;
    if (JSON.stringify(before) !== JSON.stringify(asTyped(answer))) {
      undos.push(async () => (await post("topic", before)) && "The topic is as it was.");
    }
    return "The crawl has this topic now.";
  });
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
  const key = event.key.toLowerCase();
  const item = event.target.closest("#pages li");
  const wanted = { y: "wanted", n: "unwanted" }[key];
  if (key === "j" || key === "k") move(item, key === "j" ? 1 : -1);
  else if (event.repeat) return; // a key that is held down would label pages unseen
  else if (key === "u") undo();
  else if (wanted && item) {
    labelItem(item, wanted, event.shiftKey); // not by the letter's case, which Caps Lock changes
    if (!event.shiftKey) move(item, 1);
  }
});

element("about").open = !matchMedia("(max-width: 860px)").matches;
await choose({});
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH));
  if (!document.hidden) await refresh();
}
