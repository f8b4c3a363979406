"""How commands print their reports."""

import json
from collections.abc import Iterator


def show(report: dict, as_json: bool) -> None:
    print(json.dumps(report) if as_json else "\n".join(_lines(report)))


def _lines(report: dict, indent: str = "") -> Iterator[str]:
    """A line for each value that is not empty. A table of plain values shares one, and a deeper one is indented."""
    labels = {key: indent + _in_words(key) for key, value in report.items() if value not in ("", None, {})}
    width = max([18, *map(len, labels.values())]) + 2
    for key, label in labels.items():
        value = report[key]
        parts = value if isinstance(value, dict) else dict(enumerate(value, 1)) if isinstance(value, list) else {}
        if any(isinstance(part, dict) for part in parts.values()):
            yield label
            yield from _lines(parts, indent + "  ")
        elif isinstance(value, dict):
            pairs = (f"{_in_words(name)} {each}" for name, each in value.items() if each not in ("", None))
            yield f"{label:{width}}{', '.join(pairs)}"
        else:
            yield f"{label:{width}}{value}"


def _in_words(key: object) -> str:
    return str(key).replace("_", " ")


def table(rows: list[dict]) -> str:
    """What robots sent is shown as text, and cannot steer a terminal."""

    def cell(value: object) -> str:
        text = "yes" if value is True else "" if value is None or value is False else str(value)
        return "".join(letter if letter.isprintable() else "?" for letter in text)

    columns = [[key.replace("_", " "), *(cell(row[key]) for row in rows)] for key in (rows[0] if rows else ())]
    widths = [(column, max(map(len, column))) for column in columns if any(column[1:])]
    padded = [[text.ljust(width) for text in column] for column, width in widths]
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))
