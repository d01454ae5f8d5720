"""Links that act are not followed, and pages about actions are."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dd_crawler.actions.urls import is_action_url
from dd_crawler.urls import resolve
from tests.support.web import Reply, page, redirect

ACTING = """
    /doku.php?id=start&do=revert&rev=17&sectok=0a1b /doku.php?id=start&do=edit /a?do[delete]=1
    /index.php?title=Fish&action=watch /index.php?title=Fish&action=markpatrolled&rcid=3
    /index.php?title=Fish&veaction=edit /index.php?title=Special:UserLogout /wiki/Special:Undelete/A
    /x?_wpnonce=ab12 /x?csrf_token=1 /x?authenticity_token=a /x?csrfmiddlewaretoken=a /x?sesskey=a
    /x?__RequestVerificationToken=a /x?token=0123456789abcdef0123 /x?_token=a /x/form_key/Ab3/
    /x?0123456789abcdef0123456789abcdef=1 /posts/3?_method=DELETE /posts/3?_method=put
    /posts/3/delete /posts/3/edit/ /admin/auth/user/1/delete/ /admin/auth/user/add/ /delete/3
    /posts/my-trip/delete /blog/my-trip/edit /wiki/Fish/edit /wiki/delete/Fish /docs/42/delete
    /delete.php?id=3 /deletePost.aspx?id=3 /delete_invoice.php?id=3 /edit.php /delete.html?id=3
    /vote?id=3&how=up /story/3/upvote /subscribe /newsletter/unsubscribe?u=3 /issues/3/watch
    /watch?topic=3 /watch-thread/3 /users/ann/follow /like/3 /t/3/lock /forum/mark-all-read
    /cart/add/3 /cart/add?sku=a /add-to-cart/3 /addToCart?sku=a /shop/?add-to-cart=3 /cart/clear
    /?remove_item=3 /?delete=3 /?vote=up /?like=17 /viewtopic.php?t=3&watch=topic /?op=del&n=3
    /index.php?route=checkout/cart/add /?q=node/3/delete /posting.php?mode=delete&p=3
    /index.php?action=deletemsg;topic=3 /?task=article.publish /beitrag/3/l%C3%B6schen /%64elete/3
    /posts/delete/my-trip /posts/delete?id=3
    /logout /logout.html /auth/logout-everywhere /?page=logout /files/a.pdf?action=delete
"""
READING = """
    / /wiki/Delete /wiki/Edit /wiki/Vote /wiki/delete /wiki/Logout /wiki/SQL/Delete /wiki/Talk:Edit
    /wiki/Edit_distance /index.php/Delete /index.php?title=Edit
    /index.php?title=Delete&action=history
    /doku.php?id=delete /doku.php?id=wiki:edit&do=revisions /doku.php?id=a&do=index /doku.php/delete
    /docs/sql-delete.html /docs/15/sql-delete.html /blog/how-to-delete-x /api/cache/delete.html
    /en-US/docs/Web/API/Cache/delete /manual/en/function.delete.php /commands/del/ /3/remove.html
    /reference/edit/ /api/delete/index.html /questions/17/delete-a-file /tags/vote /2019/05/vote
    /blog/2020/01/15/subscribe /search?q=delete /search?q=logout /dictionary/remove /news/vote
    /watch?v=abc /watch/17 /videos/17/watch /block/17 /products/watch /shop?category=watch /star/17
    /2020/archive /credit /editor /editions/3 /voters /address/3 /deleted-scenes /add-ons/17
    /list?action=view&id=3 /list?mode=grid /list?method=get /list?hide=1 /list?edit=0 /list?star=5
    /list?pageToken=0123456789abcdef0123 /coin?token=ETH /a.pdf?token=0123456789abcdef0123
    /login?next=/posts/3/delete /install /join /about/leave /project/blob/main/src/delete
    /index.php/Add_to_cart /index.php/Fish/Remove /wiki/2019/Vote
    /watch?v=abc&t=10s /watch?id=17 /products/clear /posts/delete-account /q/17/remove-comments
    /how-to-log-out-of-a-desktop /wiki/Special:RecentChanges /recipes?method=bake
"""


@pytest.mark.parametrize(("paths", "acts"), [(ACTING, True), (READING, False)], ids=["act", "read"])
def test_urls(paths, acts):
    assert [path for path in paths.split() if is_action_url(f"http://a.org{path}") != acts] == []


@given(st.lists(st.sampled_from([*"/?&=;:.%-é1", "delete", "watch", "add", "q", "wiki", "php"])))
def test_any_url_gets_a_verdict(parts):
    assert is_action_url(resolve("http://a.org/" + "".join(parts))) in (True, False)


def test_no_way_leads_to_an_action_unless_it_is_allowed(cli, web):
    front = """<a href="/p/1" data-method="delete">x</a> <a href="/p/1">Show</a>
        <a href="/p/2" data-method="GET">x</a> <a href="/a" data-turbo-method="post">x</a>
        <a href="/b" hx-delete="/b">x</a> <a href="/c" onclick="return confirm('Sure?')">x</a>
        <a href="/allowed" data-method="post">x</a> <iframe src="/p/3/delete"></iframe>
        <meta http-equiv="refresh" content="30;url=/p/4/vote">"""
    front += page("/moved", "/wiki/Delete", "/p/5/edit", "/p/6/edit?allowed")
    read = ["/p/1", "/p/2", "/wiki/Delete", "/listed", "/allowed", "/p/6/edit?allowed"]

    def sitemap(hit):
        urls = "".join(f"<url><loc>{site(p)}</loc></url>" for p in ("/listed", "/p/7/delete"))
        return Reply(f"<urlset>{urls}</urlset>".encode(), headers={"Content-Type": "text/xml"})

    pages = {"/": front, "/moved": redirect("/p/8/revert"), "/sitemap.xml": sitemap}
    site = web.site(pages | dict.fromkeys(read, page()))
    cli.crawl([site("/")], ALLOW_ACTIONS="allowed", SITEMAPS_ENABLED=1)
    assert set(site.paths) == {*pages, *read}
    assert cli.stats()["dropped"] == {"action": 8}


def test_a_link_that_was_queued_under_other_rules_is_not_fetched(cli, web):
    site = web.site({"/": page("/p/1/delete"), "/p/1/delete": page()})
    cli.crawl([site("/")], ALLOW_ACTIONS="delete", DEPTH_LIMIT=0, MAX_PAGES=1)
    cli.crawl([site("/")], ALLOW_ACTIONS="other", MAX_PAGES=0)
    assert site.paths == ["/"]
    assert cli.outcomes()[site("/p/1/delete")] == ("skipped", "action")
