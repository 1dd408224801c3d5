"""The YAML that imports and scans write."""

from pathlib import Path

import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from assaykit.files.document import Document
from assaykit.files.writing import Shared, yaml_of

PIECES = [
    *"ae1 \n\t:#-'\"\\{}|>&*!?,[]%@`~.é²😀\x00\x85\xa0\u2028\ufeff\U000e0001\r",
    "No",
    "null",
    "inf",
    "NaN",
    "---",
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text()
SCALAR = TEXT | st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False)
KEY = TEXT.filter(lambda key: key != "<<")
DATA = st.recursive(SCALAR, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEY, inner, max_size=4))


@given(DATA, DATA)
@example({"k" * 2000: ["a\nb"], "2024-01-01": "12:30"}, [[["a\n\n b\n"], {}], 1e-7, 1e22])
def test_both_versions_of_yaml_read_back_what_was_written(first, second):
    shared = Shared(second, "it")
    text = yaml_of({"first": first, "list": [shared, first, {"again": shared}], "last": second})
    data = {"first": first, "list": [second, first, {"again": second}], "last": second}
    assert Document(Path("it.yaml"), text=text).data == data
    assert yaml.safe_load(text) == data


def test_long_things_are_blocks_and_short_ones_are_lines():
    case = {"prompt": "Say:\n\n  hello\n", "tags": ["no", "a, b", "1"], "expected": [{"pattern": r"\d", "of": None}]}
    assert yaml_of({"cases": [case]}) == (
        """\
cases:
  - prompt: |
      Say:

        hello
    tags: ['no', 'a, b', "1"]
    expected:
      - {pattern: '\\d', of: null}
"""
    )
