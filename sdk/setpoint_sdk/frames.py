"""Makes pandas DataFrames. pandas is optional, and imported only here."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from setpoint_sdk.errors import SetpointError
from setpoint_sdk.values import JSONObject

if TYPE_CHECKING:
    import pandas


def dataframe(rows: Sequence[JSONObject], columns: Sequence[str], numbers: Sequence[str] = ()) -> "pandas.DataFrame":
    """The columns in `numbers` hold floats, with NaN for None, even where every value is missing."""
    try:
        import pandas
    except ImportError:
        raise SetpointError("A DataFrame needs pandas. Install it with `pip install pandas`.") from None
    frame = pandas.DataFrame(list(rows), columns=list(columns))
    return frame.astype(dict.fromkeys(numbers, float))
