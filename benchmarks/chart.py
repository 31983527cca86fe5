"""Draws the main table of docs/performance.md as docs/performance.svg."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
LEFT, ROW, UNIT = 130, 20, 110


def main() -> None:
    table = next(part for part in (DOCS / "performance.md").read_text().split("\n\n") if part.startswith("<!-- main"))
    rows = [(name, float(ratio)) for name, ratio in re.findall(r"^\| (\w+) \|.* ([\d.]+) \|$", table, re.MULTILINE)]
    width, height = LEFT + round(UNIT * max(ratio for _, ratio in rows)) + 50, ROW * (len(rows) + 2)
    shapes = [f'<rect width="{width}" height="{height}" fill="white"/>']
    for index, (name, ratio) in enumerate(rows):
        top, length = 8 + ROW * index, round(UNIT * ratio)
        shapes += [
            f'<text x="{LEFT - 6}" y="{top + 12}" text-anchor="end">{name}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{length}" height="15" fill="{"#37a" if ratio >= 1 else "#c54"}"/>',
            f'<text x="{LEFT + length + 5}" y="{top + 12}">{ratio:.2f}x</text>',
        ]
    shapes += [
        f'<path d="M{LEFT + UNIT} 4V{height - 26}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{LEFT + UNIT}" y="{height - 10}" text-anchor="middle">speed of the fastest peer</text>',
    ]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
    lines = [f'{head} font-family="sans-serif" font-size="12">', *shapes, "</svg>\n"]
    (DOCS / "performance.svg").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
