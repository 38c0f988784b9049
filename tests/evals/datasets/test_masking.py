import json

import pytest

from evals.datasets.masking import MOST_VALUES, mask
from evals.evaluators import sensitive
from orchestrator.errors import Invalid

EXAMPLES = {
    "email": "ann.lee@shop.example",
    "phone": "+1 (415) 867-5309",
    "card": "5555 5555 5555 4444",
    "iban": "DE89 3704 0044 0532 0130 00",
    "ssn": "078-05-1120",
    "secret": "sk-" + "a1" * 20,
}


@pytest.mark.parametrize("kind", EXAMPLES)
def test_a_stand_in_is_another_value_that_the_check_still_notices(kind):
    masked = mask(f"It is {EXAMPLES[kind]} OK.")
    assert EXAMPLES[kind][-8:] not in masked.value
    assert masked.value.startswith("It is ")
    assert masked.value.endswith(" OK.")
    assert masked.found == {kind: 1}
    assert list(sensitive.find(masked.value, [kind], []))


def test_every_spelling_of_a_value_gets_the_same_stand_in():
    case = {
        "arguments": {"phone": "4158675309", "number": 14158675309, "url": "/users?email=ann%40shop.example"},
        "turns": ["Call (415) 867-5309", "ANN@shop.example, not bob@shop.example", "邮箱是ann@shop.example。"],
        "response": {"ann@shop.example": json.dumps({"note": "Write to\nbob@shop.example"})},
    }
    masked = mask(case).value
    assert masked["arguments"] == {
        "phone": "2125550100",
        "number": 12125550100,
        "url": "/users?email=person1%40example.com",
    }
    assert masked["turns"] == [
        "Call (212) 555-0100",
        "person1@example.com, not person2@example.com",
        "邮箱是person1@example.com。",
    ]
    assert json.loads(masked["response"]["person1@example.com"]) == {"note": "Write to\nperson2@example.com"}


def test_a_disguised_value_is_masked_and_other_lines_stay_as_they_are():
    wide_digits = "".join(chr(0xFF10 + int(digit)) for digit in "5555555555554444")
    masked = mask(f"½  cup\n{wide_digits}\nann\u200b@shop.example").value
    assert masked == "½  cup\n4000000000000010\nperson1@example.com"


def test_no_part_of_a_long_secret_is_left():
    token = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhbm4ubGVlIn0.c2lnbmF0dXJl"
    key = "-----BEGIN RSA PRIVATE KEY-----\nTUlJRXZR\n-----END RSA PRIVATE KEY-----"
    masked = mask([f"{token}.", f"{key} and more", "postgres://ann:hunter22@db.shop.example/orders"]).value
    assert masked[0] == "sk-stand-in-0000000000000001."
    assert masked[1] == "-----BEGIN PRIVATE KEY-----\n-----END PRIVATE KEY----- and more"
    assert masked[2] == "postgres://user3:password@db.shop.example/orders"


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"phone": "4158675309", "order": "4471000123"}, {"phone": "2125550100", "order": "4471000123"}),
        ({"homePhoneNumber": 4158675309}, {"homePhoneNumber": 2125550100}),
        ('{"ssn": "078051120"}', '{"ssn": "123450001"}'),
        ({"password": "hunter2hunter2"}, {"password": "sk-stand-in-0000000000000001"}),
        ({"api_key": "sk-" + "a1" * 20}, {"api_key": "sk-stand-in-0000000000000001"}),
        ("{'mobile': '4158675309'}", "{'mobile': '2125550100'}"),
        ("My phone number is 4158675309.", "My phone number is 2125550100."),
        (r"{'note': 'Call\n415-867-5309\nann@shop.example'}", r"{'note': 'Call\n212-555-0100\nperson1@example.com'}"),
        (r'{"cut": "\u3042078-05-1120', r'{"cut": "\u3042123-45-0001'),
        ("/users?email=ann%40shop.example", "/users?email=person1%40example.com"),
        ("電話は090-1234-5678です", "電話は021-2555-0100です"),
        ("1-415-867-5309 or 020 7946 0958", "1-212-555-0100 or 021 2555 0101"),
    ],
)
def test_values_are_found_in_the_forms_that_tools_give_them(result, expected):
    assert mask({"response": result}).value == {"response": expected}


def test_dates_and_words_after_a_label_are_unchanged():
    case = {"password": "required", "secret": None, "iPhone": "2024-05-20", "phone": 2, "text": "On 01-02-2024 at 10"}
    assert mask(case).value == case


def test_a_case_without_personal_data_is_unchanged():
    case = {"text": "Order 1234567 of 2024-05-20:\n  €1,200", "n": [7, 1.5, True, None], "json": '{"a":  "\\n"}'}
    assert mask(case).value == case


def test_too_many_values_are_refused():
    with pytest.raises(Invalid, match="can be masked"):
        mask([f"user{number}@shop.example" for number in range(MOST_VALUES + 1)])
