"""The cheapest one-to-one matching (the Hungarian method)."""

import numpy as np
from numpy.typing import NDArray


def cheapest_matching(costs: NDArray[np.float64], unmatched_cost: float) -> dict[int, int]:
    """The column for each row that gets one. A row left out costs `unmatched_cost`; inf forbids a pair."""
    rows, real_columns = costs.shape
    padded = np.hstack([costs, np.full((rows, rows), unmatched_cost)])
    row_price, column_price = np.zeros(rows), np.zeros(padded.shape[1])
    row_of = np.full(padded.shape[1], -1)
    for new_row in range(rows):
        # Dijkstra's search over reduced costs, from the new row to the nearest free column.
        slack = np.full(len(row_of), np.inf)
        came_from = np.full(len(row_of), -1)
        reached = np.zeros(len(row_of), bool)
        row, column = new_row, -1
        while row >= 0:
            reduced = padded[row] - row_price[row] - column_price
            closer = ~reached & (reduced < slack)
            slack[closer], came_from[closer] = reduced[closer], column
            column = int(np.where(reached, np.inf, slack).argmin())
            step = slack[column]
            row_price[new_row] += step
            row_price[row_of[reached]] += step
            column_price[reached] -= step
            slack[~reached] -= step
            reached[column] = True
            row = int(row_of[column])
        while column >= 0:
            before = int(came_from[column])
            row_of[column] = row_of[before] if before >= 0 else new_row
            column = before
    return {int(row): column for column, row in enumerate(row_of[:real_columns]) if row >= 0}
