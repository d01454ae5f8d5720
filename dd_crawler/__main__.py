"""The `dd-crawler` command: Scrapy's command line with this project's settings, from any folder."""

import gc
import os


def main() -> None:
    gc.disable()  # imports make no garbage, and looking for it is a tenth of their time
    from scrapy.cmdline import execute

    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "dd_crawler.settings")
    gc.freeze()
    gc.enable()
    execute()


if __name__ == "__main__":
    main()
