"""One try at logging in: find the form, send it, and look for proof that it worked."""

import re
from dataclasses import dataclass

from dd_crawler.actions.markup import is_action_element
from dd_crawler.actions.urls import is_action_url
from dd_crawler.extract.walls import is_login_url
from dd_crawler.login.accounts import Account
from dd_crawler.login.forms import LoginForm, find_login_form, login_links
from dd_crawler.login.logouts import logout_links
from dd_crawler.login.scripted import steps_for
from dd_crawler.login.store import Proof
from dd_crawler.login.visits import Standing, Step, Visit, Visitor, standing_of, visit
from dd_crawler.urls import origin_of, site_of

_MOST_PAGES = 4
_LINKS_FOR_PROOF = 3
_COMPLAINT = re.compile(r"incorrect|invalid|wrong|failed|denied|try again|not recogni", re.I)


class LoginError(Exception):
    """Its argument is the reason, which is fit to show."""

    @property
    def reason(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Found:
    form: LoginForm
    rendered: bool


class Attempt:
    def __init__(self, visitor: Visitor, account: Account) -> None:
        self._visitor = visitor
        self._account = account

    async def _get(self, url: str, *, rendered: bool, anonymous: bool = False) -> Visit:
        step = Step(url, anonymous=anonymous, rendered=rendered)
        return await visit(self._visitor, self._account, step)

    async def find_form(self) -> Found:
        """At the account's URL or behind its login links; in the browser if HTTP shows none."""
        may_be_scripted = False
        for rendered in (False, True):
            urls = [self._account.url]
            for url in urls:
                seen = await self._get(url, rendered=rendered)
                if seen.location and is_login_url(seen.location):
                    raise LoginError("form_on_other_site")
                if form := find_login_form(seen.page):
                    return self._checked(form, rendered)
                may_be_scripted = may_be_scripted or bool(seen.page.tree.tags("script"))
                onward = [*login_links(seen.page), f"{origin_of(url)}/"]
                urls += [u for u in dict.fromkeys(onward) if u not in urls and self._is_own(u)]
                del urls[_MOST_PAGES:]
            if not may_be_scripted:
                break
            if not self._visitor.can_render:
                raise LoginError("needs_browser")
        raise LoginError("no_login_form")

    def _is_own(self, url: str) -> bool:
        return site_of(url) == self._account.site

    def _checked(self, form: LoginForm, rendered: bool) -> Found:
        page = form.page.url
        if not all(self._account.may_go_to(url, page) for url in (page, form.action or page)):
            raise LoginError("unsafe_form")
        rendered = rendered or form.needs_browser
        if rendered and not self._visitor.can_render:
            raise LoginError("needs_browser")
        return Found(form, rendered or (form.prefers_browser and self._visitor.can_render))

    async def submit(self, found: Found) -> Visit:
        form, account = found.form, self._account
        page, action = form.page.url, form.action or ""
        if found.rendered:
            step = Step(page, rendered=True, actions=steps_for(form, account))
        elif form.method == "POST":
            step = Step(action, form.filled(account), referer=page)
        else:
            step = Step(f"{action.partition('?')[0]}?{form.filled(account)}", referer=page)
        return await visit(self._visitor, account, step)

    async def prove(self, found: Found | None, landing: Visit, wanted: str) -> Proof | None:
        """A page that treats us better than it does a visitor without cookies.

        None means that nothing tells either way. Raises LoginError if the site refused us.
        """
        page = landing.page
        is_refused = standing_of(landing) <= Standing.INVITED or _COMPLAINT.search(
            page.text, 0, 2000
        )
        urls = [page.url, self._account.url, wanted]
        if found and found.form.method != "POST" and "?" in page.url:
            del urls[0]  # it may be the very URL that sent the password
        if standing_of(landing) > Standing.REFUSED:
            logouts = logout_links(page)
            onward = [
                url
                for url, node in page.links.items()
                if not (url in logouts or is_login_url(url))
                and not (is_action_url(url) or is_action_element(node))
            ]
            urls += [f"{origin_of(page.url)}/", *filter(self._is_own, onward)][:_LINKS_FOR_PROOF]
        if found:
            urls.append(found.form.page.url)
        for rendered in (False, True) if found and found.rendered else (False,):
            # Some sites end a session when their login page is opened.
            for url in sorted(dict.fromkeys(urls), key=is_login_url):
                seen = await self._get(url, rendered=rendered)
                if (ours := standing_of(seen)) > Standing.REFUSED:
                    theirs = standing_of(await self._get(url, rendered=rendered, anonymous=True))
                    if ours > theirs:
                        return Proof(url, rendered, theirs, seen.nofollow)
        if is_refused:
            raise LoginError("wrong_credentials")
        return None
