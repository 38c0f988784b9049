import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.jobs.search.terms import terms_of_query, terms_of_texts


def finds(query, text):
    return bool(terms_of_query(query)) and set(terms_of_query(query)) <= set(terms_of_texts([text]))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("REFUND order", "Order 12: a refund, please"),
        ("cafe", "Un CAFÉ"),
        ("straße", "STRASSE"),
        ("οδός", "ΟΔΟΣ"),
        ("ab12", "\uff21\uff22\uff11\uff12"),
        ("mia_li_3668", "user_id=mia_li_3668."),
        ("don't", "don’t"),
        ("refund", "re\u00adfund"),
        ("退", "我想申请退款"),
        ("退款", "我想申请退款"),
        ("申请退款", "我想申请退款。"),
        ("iphone", "我的iPhone坏了"),
        ("パスワード", "ﾊﾟｽﾜｰﾄﾞを忘れました"),
        ("คืนเงิน", "ฉันต้องการขอคืนเงินค่ะ"),
        ("환불", "환불을 원합니다"),
        ("किताब", "यह किताब है"),
        ("كتب", "كَتَبَ"),
        ("👎", "no👎🏽"),
        ("x" * 100, "x" * 100),
    ],
)
def test_a_query_finds(query, text):
    assert finds(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    [("fund", "refund"), ("refund order", "refund"), ("款退", "退款"), ("东京都", "东京和京都"), ("कताब", "किताब")],
)
def test_a_query_does_not_find(query, text):
    assert not finds(query, text)


@given(st.text())
def test_a_text_finds_itself_and_no_term_can_be_syntax(text):
    stored = terms_of_texts([text])
    assert set(terms_of_query(text)) <= set(stored)
    assert all(character.isalnum() for term in stored for character in term if character.isascii())
