"""The browser in which tests open the crawler's own pages."""

from tests.support.apps import headless_shell
from tests.support.programs import program


def launch(playwright):
    """The full browser and an emulated GPU would spend seconds on each new tab."""
    path = headless_shell() or program("chromium")
    return playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
