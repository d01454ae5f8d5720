// The dashboard's controls.
import { token } from "./api.js";
import { act, mayAct, onClick, onSubmit, say } from "./actions.js";
import "./hosting.js";
import { counted, element, lines } from "./text.js";
import { choose, crawl, events, refresh, watch } from "./watch.js";

function ban(target, { name = target, pattern = false }) {
  if (!confirm(`Ban ${name}, and discard its queued URLs?`)) return false;
  const describe = ({ purged }) => `Banned ${name}. Discarded ${counted(purged, "queued URL")}.`;
  return act("ban", { body: { target, pattern } }, describe);
}

function lift(target, { name }) {
  const message = `Lifted the ban on ${name}. Its URLs are queued when they are found again.`;
  return act("unban", { body: { target } }, () => message);
}

onSubmit("unlock", async (fields) => {
  token.set(fields.token.value);
  await refresh();
  return true;
});
onSubmit("seeds", async ({ urls }) => {
  let isWhole = false; // otherwise the text stays, to be mended
  await act("seeds", { body: { text: urls.value } }, ({ queued, refused, skipped, summary }) => {
    isWhole = !skipped.length && !Object.keys(refused).length;
    return lines(summary, ...skipped.map((line) => `Skipped ${line}`), queued && crawl.note);
  });
  return isWhole;
});
onSubmit("ban", ({ target, pattern }) => ban(target.value, { pattern: pattern.checked }));
onSubmit("fate", ({ url }) => {
  const describe = ({ state, summary }) =>
    lines(url.value, summary, state === "queued" && crawl.note);
  return act("fate", { query: { url: url.value } }, describe);
});

onClick("pause", () => {
  if (crawl.state !== "paused") return act("pause", { body: {} }, () => "Paused.");
  return act("resume", { body: {} }, () => lines("Resumed.", crawl.note));
});
onClick("retry", () =>
  act("retry", { body: {} }, ({ queued }) =>
    queued ? lines(`Queued ${counted(queued, "URL")} again.`, crawl.note) : "Nothing to retry.",
  ),
);
element("panels").addEventListener("click", (event) => {
  const { action, target, name } = event.target.dataset;
  if (action && mayAct()) ({ ban, lift })[action](target, { name });
});

events.addEventListener("shown", () => {
  if (crawl.state === "unknown") return;
  element("review").search = new URLSearchParams({ crawl: crawl.name });
  element("pause").hidden = !["running", "paused"].includes(crawl.state);
  element("pause").textContent = crawl.state === "paused" ? "Resume" : "Pause";
});
element("crawl").addEventListener("change", ({ target }) => {
  choose(target.value);
  say("");
  refresh();
});
element("dismiss").addEventListener("click", () => say(""));
document.addEventListener("keydown", ({ key }) => key === "Escape" && say(""));

watch();
