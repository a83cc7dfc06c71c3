#!/usr/bin/env python3
"""Draw the results of `bench.py --tune` as an SVG bar chart, each model scaled to its slowest engine."""

import argparse
import json
from html import escape
from pathlib import Path
from typing import Any

ENGINES = {"compiled graph": "#6f7785", "vkfuse, tuned": "#c8341f"}
LEFT, WIDTH, BAR, GAP, TOP = 250, 440, 13, 12, 58


def times_of(row: dict[str, Any]) -> list[float]:
    ours = row["runs"]["fp16 tuned"]["timings_ms"]["gpu"]["median"]
    return [row["peers"]["compiled"]["ms"], ours]


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 2}" fill="{colour}"/>'


def chart(rows: list[dict[str, Any]]) -> str:
    device = rows[0]["runs"]["fp16 tuned"]["device"]["name"]
    pitch = len(ENGINES) * BAR + GAP
    parts = [text(LEFT, 20, f"Milliseconds an inference on an {device}, fp16. Shorter is faster.")]
    for i, (engine, colour) in enumerate(ENGINES.items()):
        parts += [bar(LEFT + 140 * i, 32, 12, colour), text(LEFT + 140 * i + 17, 42, engine)]
    for index, row in enumerate(rows):
        top, times = TOP + index * pitch, times_of(row)
        parts.append(text(LEFT - 10, top + BAR + 3, row["model"].rpartition("/")[2], "end"))
        for i, (ms, colour) in enumerate(zip(times, ENGINES.values(), strict=True)):
            width = WIDTH * ms / max(times)
            y = top + i * BAR
            parts += [bar(LEFT, y, width, colour), text(LEFT + width + 5, y + 10, f"{ms:.3f}")]
    size = f'width="{LEFT + WIDTH + 60}" height="{TOP + len(rows) * pitch}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="JSON files that bench.py wrote on one device")
    parser.add_argument("-o", "--output", type=Path, required=True)
    options = parser.parse_args()
    options.output.write_text(
        chart([row for file in options.results for row in json.loads(file.read_text())])
    )


if __name__ == "__main__":
    main()
