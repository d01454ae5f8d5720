"""Names in Redis. They are apart so that a crawl with no logins imports nothing else."""

ACCOUNTS_VERSION = "login:version"  # its value changes whenever an account does
FORMS_TABLE = "login_forms"


def requeue_list_of(site: str) -> str:
    """Lists the pages that were fetched without a login, to be fetched again after one."""
    return f"login:{site}"
