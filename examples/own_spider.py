"""Any Scrapy spider becomes distributed and resumable with one setting.

Run it in as many terminals as you like:

    scrapy runspider examples/own_spider.py -a start_url=https://example.org/ -o titles.jl
"""

import scrapy


class TitlesSpider(scrapy.Spider):
    name = "titles"
    custom_settings = {"SCHEDULER": "dd_crawler.scheduler.Scheduler"}  # noqa: RUF012

    async def start(self):
        yield scrapy.Request(self.start_url, self.parse_page, cb_kwargs={"trail": ()})

    def parse_page(self, response, trail):
        yield {"url": response.url, "title": response.css("title::text").get(), "trail": trail}
        for href in response.css("a::attr(href)").getall():
            if response.urljoin(href).startswith(self.start_url):
                yield response.follow(
                    href, self.parse_page, cb_kwargs={"trail": (*trail, response.url)}
                )
