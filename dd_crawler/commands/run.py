import argparse
import asyncio
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand
from scrapy.settings import SETTINGS_PRIORITIES
from scrapy.utils.conf import arglist_to_dict

from dd_crawler.commands.base import CommandMixin
from dd_crawler.commands.passwords import ask_password
from dd_crawler.errors import UserError
from dd_crawler.options.declare import words
from dd_crawler.options.persistence import PersistenceOptions

if TYPE_CHECKING:
    from dd_crawler.login.accounts import Account
    from dd_crawler.runner.listener import RunListener
    from dd_crawler.runner.plan import Plan

_MAX_WORKERS = 256
_FILE_ENDINGS = (".jl", ".jsonl", ".json", ".csv", ".xml", ".gz")
_SCOPES = {
    "hosts": {"DOMAIN_LIMIT": "1", "DOMAIN_LIMIT_SUBDOMAINS": "0"},
    "sites": {"DOMAIN_LIMIT": "1", "DOMAIN_LIMIT_SUBDOMAINS": "1"},
    "web": {"DOMAIN_LIMIT": "0"},
}
# Each flag, what it takes, the spider's argument or the setting that it gives, and its help.
_TOPIC_FLAGS = (
    ("--topic", "SENTENCE", "topic", 'the topic in plain words, such as "solar power at home"'),
    ("--not-topic", "SENTENCE", "not_topic", "with --topic: what is not wanted, in plain words"),
    ("--keywords", "WORDS", "keywords", 'the topic as words, such as "solar, photovoltaic"'),
    ("--examples", "FILE", "examples", "the topic as example pages"),
    ("--page-clf", "FILE", "page_clf", "the topic as a trained page classifier"),
    ("--clf", "FILE", "clf", "a trained link model to start from"),
)
_SETTING_FLAGS = (
    ("--max-pages", "N", "MAX_PAGES", "stop at this many pages, counting earlier runs; 0 for all"),
    ("--max-pages-per-site", "N", "MAX_PAGES_PER_SITE", "the most pages from one site"),
    ("--depth", "N", "DEPTH_LIMIT", "the most links between a seed and a page"),
    ("--delay", "SECONDS", "DOWNLOAD_DELAY", "the least time between two requests to a site"),
    ("--render", "MODE", "RENDER", "when to use a browser: auto, http, browser or a back end"),
    ("--name", "NAME", "CRAWL_NAME", "the crawl's name in Redis, by which other machines join it"),
    ("--logins", "FILE", "LOGIN_CREDENTIALS", "JSON with `url`, `login` and `password` by site"),
)
_ENDING = r"(?!images?$|files?$|pdfs$|none$)(?:tar\.)?[a-z0-9]{1,7}"  # and no mistyped kind
# What `--unset` takes besides the names of settings.
_FLAGS_SETTINGS = {flag[2:].upper(): name for flag, _, name, _ in _SETTING_FLAGS} | {
    "ALLOW": "ALLOW_URLS",
    "DENY": "DENY_URLS",
    "FILES": "FILES_STORE",
    "TEXT": "ITEM_TEXT",
    "WARC": "WARC_FILE",
}


class Command(CommandMixin, ScrapyCommand):
    """Crawl from URLs or seed files, with progress, a summary and a report.

    With no topic the crawl is breadth-first and stays on the seeds' sites; with one it roams.
    Ctrl-C stops it, and the same command resumes. A crawl keeps its settings until you change them.
    """

    usage = "<URL or file>... [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("-o", "--output", default="out", metavar="FOLDER", help="holds one crawl (out)")
        add("-w", "--workers", type=int, default=1, metavar="N", help="processes to run (1)")
        for flag, value, name, meaning in (*_TOPIC_FLAGS, *_SETTING_FLAGS):
            add(flag, metavar=value, dest=name, help=meaning)
        add("--scope", choices=_SCOPES, help="stay on the seeds' hosts or sites, or roam the web")
        for flag, meaning in (("--allow", "only links that match"), ("--deny", "no such link")):
            add(flag, action="append", metavar="REGEX", help=f"follow {meaning}; may be repeated")
        login = "log in at this page; the password is asked for, or read from standard input"
        add("--login", action="append", nargs=2, metavar=("URL", "NAME"), help=login)
        files = "save these in FOLDER/files: images, documents, all, or endings such as pdf,csv"
        add("--files", action="append", metavar="KINDS", help=files)
        switch = argparse.BooleanOptionalAction
        add("--text", action=switch, help="add each page's title and text to its item")
        add("--warc", action=switch, help="also write WARC files")
        add("--refresh", action="store_true", help="fetch the stored pages again, if they changed")
        add("--unset", action="append", metavar="NAME", help="forget a kept setting, or a flag")
        add("--print-urls", action="store_true", help="print each page's order, depth and URL")
        add("-a", action="append", default=[], metavar="NAME=VALUE", help="a spider's argument")

    def execute(
        self, args: list[str], opts: argparse.Namespace, listener: "RunListener | None" = None
    ) -> None:
        from dd_crawler.runner.listener import RunListener
        from dd_crawler.runner.supervisor import run

        assert self.settings
        plan = self._plan(args, opts)
        self.settings.setdict(dict(plan.settings), "cmdline")
        self.check_settings()
        if "topic" in plan.arguments:  # here, where the download's progress can be seen
            from dd_crawler.focus.model.embedder import fetch_model
            from dd_crawler.focus.options import FocusOptions

            fetch_model(self.options(FocusOptions).embedding_model)
        listener = listener or RunListener()
        for warning in _typos_in(plan.settings):
            print(warning, file=sys.stderr)
            listener.on_warning(warning)
        self.exitcode = asyncio.run(run(plan, self.settings, listener))

    def _plan(self, seeds: list[str], opts: argparse.Namespace) -> "Plan":
        from dd_crawler.runner.plan import Plan, absolute_arguments, absolute_settings

        if not 1 <= opts.workers <= _MAX_WORKERS:
            raise UserError(f"--workers cannot be {opts.workers}: give 1 to {_MAX_WORKERS}")
        if opts.DEPTH_LIMIT == "0":
            raise UserError(
                "--depth cannot be 0: give 1 or more, --deny . for the seeds alone, or "
                "--unset depth for no limit"
            )
        if unknown := [word for word in seeds if word.startswith("-") and word != "-"]:
            raise UserError(f"There is no option {unknown[0]}: see --help")
        if malformed := [pair for pair in opts.a if "=" not in pair]:
            raise UserError(f"Cannot use -a {malformed[0]}: give -a NAME=VALUE")
        arguments = dict(pair.split("=", 1) for pair in opts.a) | _given(opts, _TOPIC_FLAGS)
        if "seeds" in arguments:
            seeds = [*seeds, arguments.pop("seeds")]
        folder, settings = _folder(opts.output), self._settings_from(opts)
        if opts.files:
            settings = {"FILES_STORE": str(folder / "files")} | settings | _file_kinds(opts.files)
        for name in ("login_credentials", "profile"):  # arguments that stand for settings
            settings |= {name.upper(): arguments.pop(name)} if arguments.get(name) else {}
        names = ",".join([*self.options(PersistenceOptions).unset, *(opts.unset or ())])
        for flag in {"scope", *(flag[2:] for flag, *_ in _TOPIC_FLAGS)} & {*words(names)}:
            raise UserError(f"--unset cannot take {flag}: give --{flag} another value")
        unset = [_FLAGS_SETTINGS.get(n, n) for n in PersistenceOptions.read({"UNSET": names}).unset]
        unset += ["WARC_FILE"] if opts.warc is False else []
        return Plan(
            seeds,
            folder,
            opts.workers,
            absolute_arguments(arguments, Path.cwd()),
            absolute_settings(settings, Path.cwd()),
            tuple(unset),
            opts.warc,
            opts.print_urls,
            opts.refresh,
            _accounts(opts.login or [], seeds),
        )

    def _settings_from(self, opts: argparse.Namespace) -> dict[str, str]:
        assert self.settings
        typed = arglist_to_dict(opts.set)  # Scrapy has parsed those that are dicts
        settings = {
            name: typed.get(name, str(self.settings[name]))
            for name in map(str, self.settings)
            if self.settings.getpriority(name) == SETTINGS_PRIORITIES["cmdline"]
        }
        if "RESPONSE_LOG_FILE" in settings:
            raise UserError("`run` keeps its response logs in the -o folder: use `crawl` instead")
        settings = _SCOPES.get(opts.scope, {}) | settings | _given(opts, _SETTING_FLAGS)
        for name, patterns in (("ALLOW_URLS", opts.allow), ("DENY_URLS", opts.deny)):
            settings |= {name: json.dumps(patterns)} if patterns else {}
        return settings | ({} if opts.text is None else {"ITEM_TEXT": str(int(opts.text))})


def _given(opts: argparse.Namespace, flags: tuple[tuple[str, ...], ...]) -> dict[str, str]:
    return {name: value for _, _, name, _ in flags if (value := vars(opts)[name]) is not None}


def _file_kinds(typed: list[str]) -> dict[str, str]:
    from dd_crawler.media.options import FILE_KINDS

    kinds = [kind.lower().lstrip("*.") for kind in words(",".join(typed))]
    if not (kinds and all(k in FILE_KINDS or re.fullmatch(_ENDING, k) for k in kinds)):
        raise UserError(
            f"--files cannot be {','.join(typed)!r}: give images, documents, all, or endings "
            "such as pdf,csv"
        )
    endings = " ".join(FILE_KINDS.get(kind, kind) for kind in kinds).split()
    return {
        "FILES_ENDINGS": ",".join(dict.fromkeys(endings)),
        "FILES_IMAGES": str(int("images" in kinds or "all" in kinds)),
    }


def _accounts(logins: list[list[str]], seeds: list[str]) -> tuple["Account", ...]:
    """Each login is a URL and a name. A Python caller's has its password too."""
    from dd_crawler.login.accounts import account_from

    if logins and {"-", "/dev/stdin"} & set(seeds):
        raise UserError("--login and the seeds cannot share standard input: give a seed file")
    accounts: dict[str, Account] = {}
    for url, name, *given in logins:
        try:
            site = account_from(url, name, "not asked for yet").site
            if site in accounts:
                raise UserError(f"--login names two accounts on {site}: keep one for each site")
            password = given[0] if given else ask_password(f"Password for {name} on {site}: ")
            if not (password or given):
                raise UserError("--login got no password: type it, or send it to standard input")
            accounts[site] = account_from(url, name, password)
        except ValueError as problem:
            raise UserError(f"--login {problem}") from None
    return tuple(accounts.values())


def _typos_in(settings: dict[str, str]) -> Iterator[str]:
    """No error, as a user's own code may read any setting."""
    from dd_crawler.runner.plan import closest_setting

    for name in settings:
        if meant := closest_setting(name):
            yield f"There is no setting {name}: did you mean {meant}?"


def _folder(typed: str) -> Path:
    folder = Path(typed).expanduser()
    if typed == "-" or (typed.endswith(_FILE_ENDINGS) and not folder.is_dir()):
        raise UserError(f"-o names a folder, not {typed}: give one such as -o out")
    if "%" in typed:
        raise UserError("Scrapy reads % in an output's name as a placeholder: choose another -o")
    return folder
