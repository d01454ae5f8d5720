"""The `dd-crawler` command: Scrapy's command line with this project's settings, from any folder."""

import gc
import os
import sys


def main() -> None:
    gc.disable()  # imports make no garbage, and looking for it is a tenth of their time
    from scrapy.cmdline import execute

    from dd_crawler.commands.menu import command_line, load_on_demand

    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "dd_crawler.settings")
    words = command_line(sys.argv[1:])
    load_on_demand(words[0])
    gc.freeze()
    gc.enable()
    try:
        execute(["dd-crawler", *words])
    finally:
        gc.freeze()  # or Python would search all that is left for garbage, several times over


if __name__ == "__main__":
    main()
