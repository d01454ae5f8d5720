// Runs in each frame before the page's own scripts. Python calls what it returns, by driver.py.
window[Symbol.for("dd-crawler")] = (() => {
  // Nobody is there to answer a dialog, and another window or a shared worker would have no guard.
  Object.assign(window, { alert() {}, print() {}, confirm: () => false, prompt: () => null });
  window.open = () => null;
  for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport", "SharedWorker"])
    delete window[name];
  if (window.ServiceWorkerContainer) ServiceWorkerContainer.prototype.register = () => new Promise(() => {});
  // What speculation rules prefetch is never shown to the guard.
  new MutationObserver(() => {
    for (const script of [...document.scripts]) if (/speculationrules/i.test(script.type)) script.remove();
  }).observe(document, { childList: true, subtree: true });

  // A timer that is soon due may bring content. A chain of them is a clock or an animation.
  const timers = new Map();
  const { setTimeout: set, clearTimeout: clear } = window;
  let depth = 0;
  window.setTimeout = (action, delay = 0, ...values) => {
    if (typeof action !== "function") return set(action, delay);
    const own = depth + 1;
    const id = set(() => {
      timers.delete(id);
      depth = own;
      try {
        action.apply(window, values);
      } finally {
        depth = 0;
      }
    }, delay);
    if (own <= 3) timers.set(id, Number(delay) || 0);
    return id;
  };
  window.clearTimeout = window.clearInterval = (id) => {
    timers.delete(id);
    clear(id);
  };

  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const isShown = (node) => node.getClientRects().length && getComputedStyle(node).visibility !== "hidden";
  const find = (selector) => all(selector).find((node) => isShown(node) && !node.disabled);
  // It says no more than "Loading, please wait".
  const isBlank = (node) => !node || (node.innerText.trim().length < 40 && !node.querySelector("a[href]"));

  const REFUSE = `#onetrust-reject-all-handler, #CybotCookiebotDialogBodyButtonDecline,
    #didomi-notice-disagree-button, .cky-btn-reject, .cmplz-deny, .cc-deny, .osano-cm-denyAll,
    .iubenda-cs-reject-btn, .fc-cta-do-not-consent, #truste-consent-required`;
  const BANNER = ["id", "class", "aria-label"]
    .flatMap((name) => ["cookie", "consent", "gdpr", "onetrust"].map((word) => `[${name}*=${word} i]`))
    .join();
  const NO = /^(reject|decline|deny|refuse|(use )?(only )?(necessary|essential)|(alle )?ablehnen|nur notwendige|(tout )?refuser|rechazar|rifiuta|weigeren|rejeitar|отклонить)/i;
  const YES = /^((i )?(accept|agree)|allow|got it|ok(ay)?$|(alle )?akzeptieren|zustimmen|(tout |j')accepte|acept|accett|aceit|принять)/i;
  const dismissed = new WeakSet();

  function dismissConsent() {
    const buttons = all(`:is(${BANNER}):not(html, body) :is(button, [role=button], a)`).filter(
      // One that submits a form or leads away is not ours to press.
      (node) => isShown(node) && !(node.form && node.type === "submit") &&
        /^(#|javascript:|$)/.test(node.getAttribute("href") ?? ""),
    );
    const saying = (words) => buttons.find((node) => words.test(node.textContent.trim()));
    const button = find(REFUSE) ?? saying(NO) ?? saying(YES);
    if (!button || dismissed.has(button)) return false;
    dismissed.add(button);
    button.click();
    return true;
  }

  function shadowRoots(root) {
    return all("*", root).flatMap(({ shadowRoot }) => (shadowRoot ? [shadowRoot, ...shadowRoots(shadowRoot)] : []));
  }

  // A parser would hide what is in a <template>, so each shadow root becomes a plain element.
  function flattened(html) {
    const isShadow = [];
    return html.replace(/<template( shadowrootmode)?[^>]*>|<\/template>/g, (tag, shadow) => {
      if (tag === "</template>") return isShadow.pop() ? "</shadow-root>" : tag;
      isShadow.push(shadow);
      return shadow ? "<shadow-root>" : tag;
    });
  }

  const WIDGET = ".cf-turnstile[data-sitekey], .g-recaptcha[data-sitekey]";

  return {
    status: () => ({
      text: document.body?.innerText.trim().length ?? 0,
      links: document.links.length,
      // An application often shows its header and footer first, so its content is judged alone.
      blank: isBlank(find("main, [role=main]") ?? document.body),
      timer: Math.min(1e9, ...timers.values()),
      loading: document.readyState === "loading",
    }),
    dismissConsent,
    content(limit) {
      const root = document.documentElement;
      for (const input of all("input[type=password][value]")) input.removeAttribute("value");
      const roots = shadowRoots(document);
      const inner = roots.length ? flattened(root.getHTML({ shadowRoots: roots })) : root.innerHTML;
      const outer = root.cloneNode().outerHTML;
      const html = `<!DOCTYPE html>${outer.slice(0, outer.lastIndexOf("</"))}${inner}</html>`;
      return { html: html.slice(0, limit || undefined).toWellFormed(), location: location.href };
    },
    shows: (selector) => all(selector).some(isShown),
    // Where the mouse is to click; or true, if the element is covered and was clicked from here.
    clickPoint(selector) {
      const node = find(selector);
      if (!node) return null;
      node.closest("a[target], form[target]")?.removeAttribute("target");
      node.scrollIntoView({ block: "center", behavior: "instant" });
      const box = node.getBoundingClientRect();
      const point = { x: box.x + box.width / 2, y: box.y + box.height / 2 };
      return node.contains(document.elementFromPoint(point.x, point.y)) ? point : (node.click(), true);
    },
    focus(selector, selects) {
      const node = find(selector);
      node?.focus();
      if (node && selects) node.select ? node.select() : getSelection().selectAllChildren(node);
      return Boolean(node);
    },
    scroll() {
      const height = document.documentElement.scrollHeight;
      scrollTo({ top: height, behavior: "instant" });
      return height;
    },
    widget() {
      const node = document.querySelector(WIDGET);
      if (!node) return null;
      const { sitekey, action = "", cdata = "" } = node.dataset;
      return [node.matches(".cf-turnstile") ? "turnstile" : "recaptcha", sitekey, action, cdata];
    },
    answer(kind, token) {
      const node = document.querySelector(WIDGET);
      const name = kind === "turnstile" ? "cf-turnstile-response" : "g-recaptcha-response";
      if (!document.getElementsByName(name).length)
        node.append(Object.assign(document.createElement("input"), { name, type: "hidden" }));
      for (const input of document.getElementsByName(name)) input.value = token;
      const callback = window[node.dataset.callback];
      callback ? callback(token) : node.closest("form")?.requestSubmit();
    },
  };
})();
