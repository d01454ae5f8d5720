"""The `dd-crawler` command: Scrapy's command line with this project's settings, from any folder."""

import gc
import os
import sys


def main() -> None:
    gc.disable()  # imports make no garbage, and looking for it is a tenth of their time
    from scrapy.cmdline import execute

    from dd_crawler.commands.menu import command_line

    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "dd_crawler.settings")
    gc.freeze()
    gc.enable()
    execute(["dd-crawler", *command_line(sys.argv[1:])])


if __name__ == "__main__":
    main()
