"""Reading recipes."""

import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dd_crawler.browser.devtools.recipes import ACTIONS, RecipeStep, read_recipes, read_steps
from dd_crawler.errors import UserError

EXAMPLE = Path(__file__).parents[1] / "examples/recipes.yaml"


def test_the_example_has_every_action_and_reads_alike_however_it_is_saved(tmp_path):
    recipes = read_recipes(str(EXAMPLE))
    assert {step.action for recipe in recipes for step in recipe.steps} == set(ACTIONS)
    (tmp_path / "windows").write_text(EXAMPLE.read_text(), "utf-16", newline="\r\n")
    assert read_recipes(str(tmp_path / "windows")) == recipes


def test_yaml_and_json_agree_and_a_value_is_typed_as_written(tmp_path):
    steps = [{"fill": {"selector": "q", "value": "0123"}}, {"screenshot": True, "optional": True}]
    (tmp_path / "a").write_text(json.dumps([{"match": ".", "steps": steps}], indent="\t"))
    (tmp_path / "b").write_text(
        "match: .\nsteps:\n- fill: {selector: q, value: 0123}\n- screenshot:\n  optional: yes"
    )
    expected = (
        RecipeStep("fill", selector="q", value="0123"),
        RecipeStep("screenshot", optional=True),
    )
    assert [read_recipes(str(tmp_path / name))[0].steps for name in "ab"] == [expected] * 2


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("- click: #more", "step 1 of recipe 1 .* in quotes if it starts with #"),
        ("- click: [name=q]", "in quotes if it starts with \\["),
        ("- screenshot\n- clik: a", "step 2 .* name one action"),
        ("- click: a\n  click: b", "Line 4 .* twice"),
        ("- fill: {selector: a, value: s3cret, wait: 1}", "takes only selector, value"),
        ("- fill: {selector: a, value: 's3cret}", "Line 3 .* not YAML"),
        ("- goto: file:///etc/hostname", "http or https"),
        ("- click: text=More", "CSS selector"),
        ("- press: Return", "one of Enter"),
        ("- load_more: {selector: a, times: 1e9}", "from 1 to 1000"),
        ("- screenshot\n" * 51, "at most 50"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_no_value(tmp_path, steps, words):
    (tmp_path / "r.yaml").write_text(f"match: .\nsteps:\n{steps}")
    with pytest.raises(UserError, match=words) as raised:
        read_recipes(str(tmp_path / "r.yaml"))
    assert "s3cret" not in str(raised.value)


names = st.sampled_from([*ACTIONS, "selector", "value", "times", "timeout", "optional", "key"])
values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3) | names,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=3),
    max_leaves=5,
)


@given(st.lists(values, max_size=2))
def test_any_data_gives_bounded_steps_or_a_user_error(data):
    with contextlib.suppress(UserError):
        assert all(0 < step.timeout <= 300 and 0 < step.times <= 1000 for step in read_steps(data))
