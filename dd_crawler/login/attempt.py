"""One try at logging in: find the form, send it, and look for proof that it worked."""

import re
from dataclasses import dataclass

from dd_crawler.actions.markup import is_action_element
from dd_crawler.actions.urls import is_action_url
from dd_crawler.extract.walls import is_login_url
from dd_crawler.login.accounts import Account
from dd_crawler.login.forms import LoginForm, find_login_form, login_links
from dd_crawler.login.logouts import logout_links
from dd_crawler.login.replies import (
    AuthState,
    LoginClient,
    LoginReply,
    LoginRequest,
    auth_state_of,
)
from dd_crawler.login.scripted import steps_for
from dd_crawler.login.store import ProofPage
from dd_crawler.urls import origin_of, site_of

_MOST_PAGES = 4
_LINKS_FOR_PROOF = 3
_ERROR_MESSAGE = re.compile(r"incorrect|invalid|wrong|failed|denied|try again|not recogni", re.I)


class LoginError(Exception):
    """Its argument is the reason, which is fit to show."""

    @property
    def reason(self) -> str:
        return str(self)


@dataclass(frozen=True)
class FoundForm:
    form: LoginForm
    rendered: bool


class LoginAttempt:
    def __init__(self, client: LoginClient, account: Account) -> None:
        self._client = client
        self._account = account

    async def _get(self, url: str, *, rendered: bool, anonymous: bool = False) -> LoginReply:
        request = LoginRequest(url, anonymous=anonymous, rendered=rendered)
        return await self._client.fetch(request)

    async def find_form(self) -> FoundForm:
        """At the account's URL or behind its login links; in the browser if HTTP shows none."""
        may_be_scripted = False
        for rendered in (False, True):
            urls = [self._account.url]
            for url in urls:
                reply = await self._get(url, rendered=rendered)
                if reply.location and is_login_url(reply.location):
                    raise LoginError("form_on_other_site")
                if form := find_login_form(reply.page):
                    return self._checked(form, rendered)
                may_be_scripted = may_be_scripted or bool(reply.page.tree.select("script"))
                onward = [*login_links(reply.page), f"{origin_of(url)}/"]
                urls += [u for u in dict.fromkeys(onward) if u not in urls and self._is_own(u)]
                del urls[_MOST_PAGES:]
            if not may_be_scripted:
                break
            if not self._client.can_render:
                raise LoginError("needs_browser")
        raise LoginError("no_login_form")

    def _is_own(self, url: str) -> bool:
        return site_of(url) == self._account.site

    def _checked(self, form: LoginForm, rendered: bool) -> FoundForm:
        page = form.page.url
        if not all(self._account.may_go_to(url, page) for url in (page, form.action or page)):
            raise LoginError("unsafe_form")
        rendered = rendered or form.needs_browser
        if rendered and not self._client.can_render:
            raise LoginError("needs_browser")
        return FoundForm(form, rendered or (form.prefers_browser and self._client.can_render))

    async def submit(self, found: FoundForm) -> LoginReply:
        form, account = found.form, self._account
        page, action = form.page.url, form.action or ""
        if found.rendered:
            request = LoginRequest(page, rendered=True, actions=steps_for(form, account))
        elif form.method == "POST":
            request = LoginRequest(action, form.filled(account), referer=page)
        else:
            request = LoginRequest(
                f"{action.partition('?')[0]}?{form.filled(account)}", referer=page
            )
        return await self._client.fetch(request)

    async def prove(
        self, found: FoundForm | None, landing: LoginReply, wanted: str
    ) -> ProofPage | None:
        """Find a page whose AuthState is higher with our cookies than without.

        Returns None if no page differs. Raises LoginError if the site refused us.
        """
        page = landing.page
        is_refused = auth_state_of(landing) <= AuthState.LOGGED_OUT or _ERROR_MESSAGE.search(
            page.text, 0, 2000
        )
        urls = [page.url, self._account.url, wanted]
        if found and found.form.method != "POST" and "?" in page.url:
            del urls[0]  # it may be the very URL that sent the password
        if auth_state_of(landing) > AuthState.REFUSED:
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
                reply = await self._get(url, rendered=rendered)
                if (ours := auth_state_of(reply)) > AuthState.REFUSED:
                    theirs = auth_state_of(await self._get(url, rendered=rendered, anonymous=True))
                    if ours > theirs:
                        return ProofPage(url, rendered, theirs, reply.nofollow)
        if is_refused:
            raise LoginError("wrong_credentials")
        return None
