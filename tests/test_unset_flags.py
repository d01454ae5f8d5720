import pytest

from dd_crawler.errors import UserError
from dd_crawler.launcher.command import load


@pytest.mark.parametrize("flag", ["scope", "topic", "keywords"])
def test_a_flag_that_cannot_be_unset_is_refused_and_not_ignored(flag, tmp_path, monkeypatch):
    monkeypatch.setenv("SCRAPY_SETTINGS_MODULE", "dd_crawler.settings")
    command, keywords = load("run")
    opts = keywords.parse({"unset": f"depth,{flag}", "output": str(tmp_path)})
    with pytest.raises(UserError, match=f"give --{flag} another value"):
        command.execute([], opts)
