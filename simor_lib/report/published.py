"""The figures of *Can Transformers Be One-To-Many Estimators?*: WMT16 de→en, one run a cell."""

DATA = "WMT16 de→en"
PERCENTS = (2, 4, 6, 8, 10)

# A row for each target size, a column for each source size.
_TRIANGLES = {
    1: [[9.4], [8.3, 13], [13.8, 7.7, 8], [11.3, 13.8, 5.6, 17.3], [12.9, 15.1, 13.6, 17.9, 18.3]],
    2: [
        [75.4],
        [71.2, 66.5],
        [70.9, 67.4, 67],
        [67.5, 65.1, 69.3, 63.2],
        [66.6, 64.7, 63.7, 64.6, 62.3],
    ],
    3: [[7.6], [6.1, 10.7], [9.7, 6.1, 6.6], [7.7, 10.2, 4.5, 14.2], [8.9, 11.1, 10.3, 13.9, 15]],
    4: [
        [80.4],
        [76.9, 71.6],
        [76.4, 73, 72.5],
        [73.2, 70.6, 74.8, 68.3],
        [72.4, 70.3, 69.3, 70, 67.5],
    ],
}


def cells(table: int) -> dict[tuple[float, float], float]:
    """A table's values by source and target percentage."""
    return {
        (source, target): float(value)
        for target, row in zip(PERCENTS, _TRIANGLES[table], strict=True)
        for source, value in zip(PERCENTS, row, strict=False)
    }
