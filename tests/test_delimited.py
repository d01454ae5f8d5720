"""The table reader behind seed files and training files."""

import pytest

from dd_crawler.delimited import read_table

TABLE = ["Text{0}Label\n", '"one, two;\n', 'three"{0}1\n', "\n", "four{0}0\n"]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    "above", [[], ["Birds, by label; May\n", "\n"], ["sep=,\n", "# a,label\n"]]
)
def test_a_table_is_found_under_a_title(delimiter, above):
    lines = iter([*above, *(line.format(delimiter) for line in TABLE)])
    assert list(read_table("t.csv", lines, "label")) == [
        (len(above) + 3, {"text": "one, two;\nthree", "label": "1"}),
        (len(above) + 5, {"text": "four", "label": "0"}),
    ]
