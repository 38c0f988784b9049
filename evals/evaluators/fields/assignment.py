"""Pairs the rows and columns of a table of gains so that the total gain is highest (the Hungarian method)."""

import math
from collections.abc import Callable


def best_pairs(gains: list[list[int]], count_work: Callable[[int], None]) -> list[tuple[int, int]]:
    """As many (row, column) pairs as the shorter side allows.

    The time can grow with the cube of the table's side. `count_work` is told of each pass over the columns, and may
    raise an exception to end the search.
    """
    if not gains or not gains[0]:
        return []
    if len(gains) > len(gains[0]):
        transposed = [list(column) for column in zip(*gains, strict=True)]
        return [(row, column) for column, row in best_pairs(transposed, count_work)]
    assignment = _Assignment(gains, count_work)
    for row in range(len(gains)):
        assignment.add(row)
    return [(row, column) for column, row in assignment.row_of_column.items()]


class _Assignment:
    """The best pairs for the rows that were added so far.

    Each row and each column has a price. No pair gains more than its two prices, and a chosen pair gains just that
    much. A pair's loss is how far its gain falls short of its prices.
    """

    def __init__(self, gains: list[list[int]], count_work: Callable[[int], None]) -> None:
        self.row_of_column: dict[int, int] = {}
        self._gains = gains
        self._count_work = count_work
        self._row_prices = [float(max(row)) for row in gains]
        self._column_prices = [0.0] * len(gains[0])

    def add(self, new_row: int) -> None:
        """Finds the chain of moves to a free column that loses least, with Dijkstra's search, and makes the moves."""
        open_losses = dict.fromkeys(range(len(self._column_prices)), math.inf)
        settled_losses: dict[int, float] = {}
        came_from: dict[int, int | None] = {}  # the column whose row would move to this one; None for the new row
        row = new_row
        column: int | None = None
        loss = 0.0
        while True:
            self._count_work(len(open_losses))
            for other in open_losses:
                loss_there = loss + self._row_prices[row] + self._column_prices[other] - self._gains[row][other]
                if loss_there < open_losses[other]:
                    open_losses[other] = loss_there
                    came_from[other] = column
            # Of equally good columns, a free one ends the search at once.
            column = min(open_losses, key=lambda other: (open_losses[other], other in self.row_of_column))
            loss = open_losses.pop(column)
            if column not in self.row_of_column:
                break
            settled_losses[column] = loss
            row = self.row_of_column[column]

        self._row_prices[new_row] -= loss
        for settled, settled_loss in settled_losses.items():
            self._row_prices[self.row_of_column[settled]] -= loss - settled_loss
            self._column_prices[settled] += loss - settled_loss
        while column is not None:
            previous = came_from[column]
            self.row_of_column[column] = new_row if previous is None else self.row_of_column[previous]
            column = previous
