from hypothesis import strategies as st

scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.decimals(allow_nan=False, allow_infinity=False, places=3)
    | st.text(max_size=12)
)
json_values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=8,
)


def texts_of(*pieces, most=16):
    """Texts made of a parser's own words and signs, which reach far more of it than random characters do."""
    awkward = ("", " ", "\n", "\r\n", "\x00", "\ud83d", "é", "٣", "²", "\\", '"', "a", "0", "9" * 5000)
    return st.lists(st.sampled_from(pieces) | st.sampled_from(pieces + awkward), max_size=most).map("".join)
