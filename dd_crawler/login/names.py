"""Where logins are kept in a crawl's notes, as far as a crawl without any needs to know."""

ACCOUNTS_VERSION = "login:version"  # a note that changes whenever an account does
FORMS_TABLE = "login_forms"


def requeue_list_of(site: str) -> str:
    """The shelf of the pages that were fetched without a login."""
    return f"login:{site}"
