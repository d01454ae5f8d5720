// Polls the server for the panels, and sends the controls to the HTTP API. The server has escaped
// the panels; everything else is put in the page as text.
const REFRESH = 1000;
const element = (id) => document.getElementById(id);
let wanted = new URLSearchParams(location.search).get("crawl");
let isPressed = false;

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function call(path, { query = {}, body } = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: token ? { Authorization: `Bearer ${encodeLatin(token)}` } : {},
  }).catch(() => {
    throw new Refusal(0, "The server does not answer. Is `dd-crawler serve` running?");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(response.status, problem.error);
}

// A header cannot hold other characters, and no token has them.
const encodeLatin = (text) => text.replace(/[^ -~]/g, "?");

function show(id, text) {
  element(id).hidden = !text;
  element(id).textContent = text;
}

async function chooseCrawl() {
  const { crawls } = await (await call("crawls")).json();
  if (!crawls.length) throw new Refusal(404, "There is no crawl yet. Start one with `dd-crawler run`.");
  wanted ??= crawls[0];
  element("review").search = new URLSearchParams({ crawl: wanted });
  const names = [...new Set([wanted, ...crawls])].sort();
  const select = element("crawl");
  if (names.join("\n") !== [...select.options].map((option) => option.value).join("\n")) {
    select.replaceChildren(...names.map((name) => new Option(name, name, false, name === wanted)));
  }
  for (const part of document.querySelectorAll(".on-crawl")) part.hidden = false;
}

// Only what has changed is replaced, so that a selection or a button's focus elsewhere stays.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const isAlike = old.cloneNode().isEqualNode(fresh.cloneNode());
  if (!isAlike || old.childNodes.length !== fresh.childNodes.length) return old.replaceWith(fresh);
  const children = [...fresh.childNodes];
  [...old.childNodes].forEach((child, n) => update(child, children[n]));
}

async function refresh() {
  try {
    await chooseCrawl();
    const html = await (await call("panels", { query: { crawl: wanted } })).text();
    const fresh = new DOMParser().parseFromString(html, "text/html").body.firstChild;
    const { state } = fresh.dataset;
    delete fresh.dataset.state;
    fresh.id = "panels";
    if (!isPressed) update(element("panels"), fresh);
    element("state").textContent = element("state").dataset.state = state;
    element("pause").textContent = state === "paused" ? "Resume" : "Pause";
    document.title = `${wanted}: ${state} - dd-crawler`;
    element("unlock").hidden = true;
    show("trouble", "");
  } catch (error) {
    const isLocked = error.status === 401;
    const lockedText = sessionStorage.getItem("token") ? "That token is wrong." : "";
    element("unlock").hidden = !isLocked;
    element("panels").className = "stale";
    show("trouble", isLocked ? lockedText : error.message);
  }
}

async function steer(path, { query, body }, describe) {
  let isDone = true;
  try {
    const response = await call(path, { query: { crawl: wanted, ...query }, body });
    show("answer", describe(await response.json()));
  } catch (error) {
    show("answer", error.message);
    isDone = false;
  }
  element("answer").classList.toggle("bad", !isDone);
  await refresh();
  return isDone;
}

function ban(target, pattern) {
  if (!confirm(`Ban ${target}, and discard its queued URLs?`)) return false;
  const describe = ({ banned, purged }) => `Banned ${banned}. Queued URLs purged: ${purged}.`;
  return steer("ban", { body: { target, pattern } }, describe);
}

function onSubmit(id, act) {
  element(id).addEventListener("submit", async (event) => {
    event.preventDefault();
    if (await act(element(id).elements)) element(id).reset();
  });
}

onSubmit("unlock", async ({ token }) => {
  sessionStorage.setItem("token", token.value.trim());
  await refresh();
  return true;
});
onSubmit("seeds", ({ urls }) => {
  const lines = urls.value.split(/\n|[,;]?\s+(?=https?:\/\/)/).filter((line) => line.trim());
  return steer("seeds", { body: { urls: lines } }, ({ queued, known, refused }) => {
    const refusals = Object.entries(refused).map(([why, count]) => `, ${count} refused (${why})`);
    return `Seeds: ${queued} queued, ${known} known already${refusals.join("")}.`;
  });
});
onSubmit("ban", ({ target, pattern }) => ban(target.value, pattern.checked));
onSubmit("fate", ({ url }) =>
  steer("fate", { query: { url: url.value } }, (fate) => `${fate.url}\n${fate.summary}`),
);

element("pause").addEventListener("click", () => {
  steer(element("state").dataset.state === "paused" ? "resume" : "pause", { body: {} }, () => "");
});
element("retry").addEventListener("click", () => {
  steer("retry", { body: {} }, ({ queued }) => `Failed URLs queued again: ${queued}.`);
});
element("crawl").addEventListener("change", ({ target }) => {
  wanted = target.value;
  history.replaceState(null, "", `?${new URLSearchParams({ crawl: wanted })}`);
  show("answer", "");
  refresh();
});
document.addEventListener("click", (event) => {
  const { action, target } = event.target.dataset;
  if (action === "ban") ban(target, false);
  if (action === "unban") {
    steer("unban", { body: { target } }, ({ unbanned }) => `Lifted the ban on ${unbanned}.`);
  }
});
// A row must not move between the press and the release of a click on its button.
document.addEventListener("pointerdown", (event) => (isPressed = "action" in event.target.dataset));
for (const end of ["pointerup", "pointercancel"]) {
  document.addEventListener(end, () => (isPressed = false));
}

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH));
}
