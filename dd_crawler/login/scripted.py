"""The browser steps that fill in a form which a script builds, or which asks in two steps."""

import json
from typing import Any

from turbohtml import Element

from dd_crawler.extract.walls import LOGIN_WORDS, PASSWORD_INPUT
from dd_crawler.login.accounts import Account
from dd_crawler.login.forms import LoginForm

# Sends the focused input, by the likeliest button near it, unless the password is still to come.
_SCRIPT = """(() => {
  const seen = node => node.getClientRects().length > 0;
  const input = document.activeElement;
  const asksMore = [...document.querySelectorAll('[type=password]')].some(seen);
  if (input.type !== 'password' && asksMore) return;
  const words = node => node.innerText || node.value || '';
  const isOther = node => /regist|sign.?up|create|forgot|cancel| with /i.test(words(node));
  const isOurs = node => seen(node) && !isOther(node) && (!node.form || node.form === input.form);
  const saysSo = node => new RegExp(WORDS, 'i').test(words(node));
  const send = () => {
    for (let scope = input.form || input.parentElement; scope; scope = scope.parentElement) {
      const all = scope.querySelectorAll('button, [type=submit], [type=button], [role=button]');
      const ours = [...all].filter(isOurs);
      const button = ours.find(saysSo) || ours.find(node => input.form && node.type === 'submit');
      if (button) return button.click();
      if (input.form) return input.form.requestSubmit();
    }
    for (const type of ['keydown', 'keypress', 'keyup'])
      input.dispatchEvent(new KeyboardEvent(type, {key: 'Enter', keyCode: 13, bubbles: true}));
  };
  setTimeout(send, 50);  // a framework enables its button only after it has seen the typing
})()"""
_ONWARD = f"{LOGIN_WORDS.pattern}|next|continue|submit|weiter"
_SEND = {"eval_js": _SCRIPT.replace("WORDS", json.dumps(_ONWARD))}


def steps_for(form: LoginForm, account: Account) -> list[dict[str, Any]]:
    scope = _selector("form", form.form, ("id", "action")) if form.form else ""
    steps: list[dict[str, Any]] = []
    if form.user:
        user = _selector("input", form.user, ("name", "id", "placeholder", "type"))
        steps += [{"fill": {"selector": f"{scope} {user}", "value": account.login}}, _SEND]
    # A second step has a form of its own.
    password = f"{scope if form.password else ''} {PASSWORD_INPUT}"
    return [*steps, {"fill": {"selector": password, "value": account.password}}, _SEND]


def _selector(tag: str, node: Element, names: tuple[str, ...]) -> str:
    for name in names:
        value = node.attr(name)
        if value and not any(map(str.isdigit, value)):  # one with digits may differ at each load
            return f"{tag}[{name}={json.dumps(value, ensure_ascii=False)}]"
    return tag
