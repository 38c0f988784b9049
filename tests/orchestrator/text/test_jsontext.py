from decimal import Decimal

import pytest

from orchestrator.text import jsontext
from tests.support.work import at_most_megabytes


@pytest.mark.parametrize(("entry", "count"), [("{}", 1_000_000), ("1.5", 5_000_000)])
def test_too_many_values_are_refused_before_they_are_built(entry, count):
    text = "[" + f"{entry}," * count + "1]"
    with at_most_megabytes(10), pytest.raises(jsontext.TooManyValues):
        jsontext.loads(text)


def test_punctuation_in_a_text_is_not_counted():
    code = '\\"{[,' * 1_100_000
    assert jsontext.loads(jsontext.dumps(["\\", code])) == ["\\", code]


@pytest.mark.parametrize("exponent", ["", "e0"])
def test_a_number_of_any_length_can_be_stored_and_read_again(exponent):
    digits = "9" * 5000
    stored = jsontext.dumps(jsontext.loads(f"[1, {digits}{exponent}]"))
    assert jsontext.loads(stored, max_depth=None) == [1, Decimal(digits)]
