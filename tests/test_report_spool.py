"""A report's temporary file."""

import tempfile

import pytest

from benchmarks.reports import write_logs
from dd_crawler.errors import UserError
from dd_crawler.reports import columns
from dd_crawler.reports.files import write_report


def test_a_report_is_the_same_from_memory_and_from_disk(tmp_path, monkeypatch):
    write_logs(tmp_path, 2000, 30)
    write_report(tmp_path)
    from_memory = (tmp_path / "report.html").read_text()
    monkeypatch.setattr(columns, "_IN_MEMORY", 1)
    write_report(tmp_path)
    assert (tmp_path / "report.html").read_text() == from_memory


def test_only_a_large_log_needs_a_temporary_folder(tmp_path, monkeypatch):
    write_logs(tmp_path, 100, 3)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    assert write_report(tmp_path).urls == 100
    monkeypatch.setattr(columns, "_IN_MEMORY", 1)
    with pytest.raises(UserError, match="set TMPDIR"):
        write_report(tmp_path)
