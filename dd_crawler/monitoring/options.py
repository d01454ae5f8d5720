import re
from dataclasses import dataclass
from typing import Any

from dd_crawler.options.declare import Components, OptionGroup, option

STATSD_COLLECTOR = "scrapy_statsd.statscollectors.StatsDStatsCollector"


def _prefix(given: Any) -> str:
    if not re.fullmatch(r"[\w.-]*", str(given), re.ASCII):
        raise ValueError("letters, digits, dots, dashes and underscores")
    return str(given).strip(".")


@dataclass(frozen=True)
class MonitoringOptions(OptionGroup):
    """Monitoring"""

    order = 70

    statsd_host: str = option("", "The statsd server that gets statistics, queue sizes and scores.")
    statsd_port: int = option(8125, "Its UDP port.", least=1, most=65535)
    statsd_prefix: str = option("", "Goes before the name of each metric.", parse=_prefix)
    statsd_interval: float = option(1, "Seconds between batches of metrics.", least=0.01)
    profile: str = option(
        "", "With BASE here or in `-a profile=BASE`, SIGUSR1 starts and stops `BASE_N.vmprof`."
    )

    @classmethod
    def update_settings(cls, settings: Any) -> None:
        """scrapy-statsd's collector runs only on Python 2, so our extension stands in for it."""
        if settings["STATS_CLASS"] == STATSD_COLLECTOR:
            settings.set("STATS_CLASS", "scrapy.statscollectors.MemoryStatsCollector", "cmdline")
            settings.set("STATSD_HOST", settings["STATSD_HOST"] or "localhost", "cmdline")
            settings["EXTENSIONS"].update(cls.read(settings).components()["EXTENSIONS"])

    def components(self) -> Components:
        wanted = {
            "dd_crawler.monitoring.statsd.StatsdExtension": self.statsd_host,
            "dd_crawler.monitoring.profiler.Profiler": self.profile,
        }
        return {"EXTENSIONS": {path: 0 for path, setting in wanted.items() if setting}}
