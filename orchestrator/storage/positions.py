"""A filter for the rows at any number of positions."""

from collections.abc import Collection

from django.db.models import BinaryField, Func, IntegerField, Q, Value
from django.db.models.functions import Cast
from django.db.models.lookups import Exact


def at_positions(positions: Collection[int]) -> Q:
    """Keeps the rows whose `position`, which counts from 1, is among these.

    A list of 50,000 parameters would be slow, or refused. This sends one, with a byte for each position.
    """
    marks = bytearray(max(positions, default=1))
    for position in positions:
        marks[position - 1] = 1
    all_marks = Value(bytes(marks), BinaryField())
    own_mark = Func(
        all_marks, Cast("position", IntegerField()), Value(1), function="SUBSTR", output_field=BinaryField()
    )
    return Q(Exact(own_mark, Value(b"\x01", BinaryField())))
