// Starting a crawl, stopping and deleting it, and reading its documents.
import { act, onClick, onSubmit, say } from "./actions.js";
import { counted, create, element, lines } from "./text.js";
import { choose, crawl, events } from "./watch.js";

let isFormOpen = false;
let isListing = false;
let listed = { name: null, cursor: "" }; // whose documents are shown, and up to where

function showControls() {
  element("start").hidden = !element("unlock").hidden || (element("empty").hidden && !isFormOpen);
  element("new").ariaExpanded = isFormOpen;
  element("stop").hidden = crawl.hosted !== "running";
  element("delete").hidden = crawl.hosted !== "ended";
  element("documents").hidden = !crawl.hosted;
  if (listed.name !== crawl.name) {
    listed = { name: crawl.name, cursor: "" };
    element("document-list").replaceChildren();
    element("more").textContent = "Show documents";
  }
}
events.addEventListener("shown", showControls);

onClick("new", () => {
  isFormOpen = !isFormOpen;
  showControls();
  element("start").elements.urls.focus();
});

onSubmit("start", ({ urls, topic, pages }) => {
  say("Starting the crawl.");
  const body = { text: urls.value, topic: topic.value, max_pages: pages.valueAsNumber || null };
  const apply = (started) => {
    isFormOpen = false;
    choose(started.crawl);
  };
  return act("crawls", { body, apply }, ({ max_pages, skipped }) =>
    lines(
      `Started a crawl of at most ${counted(max_pages, "page")}.`,
      ...skipped.map((line) => `Skipped ${line}`),
    ),
  );
});

onClick("stop", () => act("stop", { body: {} }, () => "Stopped. Its documents stay."));

onClick("delete", () => {
  if (!confirm(`Delete ${crawl.name} and its documents?`)) return;
  act("delete", { body: {}, apply: () => choose(null) }, ({ deleted }) => `Deleted ${deleted}.`);
});

element("more").addEventListener("click", async () => {
  if (isListing) return;
  isListing = true;
  const { name, cursor } = listed;
  const apply = (answer) => {
    if (listed.name !== name) return;
    listed.cursor = answer.cursor;
    element("document-list").append(...answer.documents.map(entryFor));
    element("more").textContent = "Show more";
  };
  await act("documents", { query: { cursor }, apply }, ({ documents, is_done }) => {
    if (is_done) return "There are no more documents.";
    return documents.length ? "" : "No more are stored yet.";
  });
  isListing = false;
});

function entryFor({ url, title, score, markdown }) {
  const summary = create("summary", { dir: "auto", textContent: title || url });
  if (score !== null) {
    summary.append(" ", create("span", { className: "badge", textContent: score.toFixed(2) }));
  }
  const entry = create("details");
  entry.append(
    summary,
    create("a", { href: url, rel: "noreferrer", target: "_blank", textContent: url }),
    create("pre", { dir: "auto", tabIndex: 0, textContent: markdown }),
  );
  return entry;
}
