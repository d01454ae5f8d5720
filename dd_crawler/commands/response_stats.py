from dd_crawler.commands import response_stat


class Command(response_stat.Command):
    """The same as response_stat."""
