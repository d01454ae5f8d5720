import tomllib
from pathlib import Path

from setuptools import find_packages, setup

EXTRAS = tomllib.loads((Path(__file__).parent / "dd_crawler/extras.toml").read_text())

setup(
    name="dd-crawler",
    version="0.1.0",
    description="A distributed, focused web crawler on Scrapy and Redis",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
    packages=find_packages(include=["dd_crawler*"]),
    package_data={
        "": ["py.typed", "lua/*.lua", "lua/*/*.lua", "assets/*", "*.proto", "*.toml", "*.js"]
    },
    install_requires=[
        # worker/engine.py and handlers/downloader.py use private parts of this Scrapy series.
        "scrapy>=2.20,<2.21",
        "ada-url>=4",
        "aiohttp>=3.14",
        "aiohttp-socks>=0.10",
        "backports.zstd>=1.3; python_version < '3.14'",
        "brotli>=1.2",
        "cachetools>=5",
        "cryptography>=44",
        "html-text>=0.7",
        "isal>=1.7",
        "joblib>=1.4",
        "lxml>=5",
        "msgpack>=1.1",
        "msgspec>=0.19",
        "numpy>=2",
        "orjson>=3.10",
        "packaging>=24",
        "protego>=0.7",
        "publicsuffixlist>=1",
        "python-socks>=2.4",
        "pycurl>=7.49",
        "pyyaml>=6",
        "redis[hiredis]>=8",
        "regex>=2024.4",
        "rich>=14",
        "scikit-learn>=1.6",
        "scipy>=1.13",
        "scrapy-playwright>=0.0.48,<0.0.49",
        "scrapy-redis>=0.9.1",
        "selectolax>=1",
        "statsd>=4",
        "threadpoolctl>=3.1",
        "uvloop>=0.21",
        "xxhash>=3",
    ],
    extras_require={
        **EXTRAS,
        "all": sorted({package for extra in EXTRAS.values() for package in extra}),
        "dev": [
            "django",
            "hypothesis",
            "import-linter",
            "mypy",
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "ruff",
            "types-cachetools",
            "types-pycurl",
            "types-PyYAML",
            "types-regex",
        ],
    },
    entry_points={"console_scripts": ["dd-crawler = dd_crawler.__main__:main"]},
)
