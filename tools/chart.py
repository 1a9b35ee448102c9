"""`python -m tools.chart` draws the README's chart from the table of core recipes in docs/benchmarks.md."""

from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
CHART = DOCS / "speed.svg"
_LEFT, _LONGEST, _ROW, _TOP, _WIDTH = 130, 370, 26, 44, 660


def _rows() -> list[tuple[str, float, str]]:
    """Each recipe's name, speed-up and fastest peer."""
    section = (DOCS / "benchmarks.md").read_text("utf-8").partition("### Core recipes\n")[2]
    lines = section[section.index("\n|") + 1 :].partition("\n\n")[0].splitlines()
    header, _, *table = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    column = header.index("speed-up")
    return [
        (row[0], float(row[column].strip("*x")), next((h for h, c in zip(header[:column], row) if "*" in c), ""))
        for row in table
    ]


def chart() -> str:
    rows, parts = _rows(), []
    unit = _LONGEST / max(ratio for _, ratio, _ in rows)
    for place, (name, ratio, peer) in enumerate(rows):
        y, end, colour = _TOP + place * _ROW, _LEFT + ratio * unit, "#5b9bd5" if peer else "#1f4e79"
        parts += (
            f'<text x="{_LEFT - 8}" y="{y + 13}" text-anchor="end">{name}</text>',
            f'<rect x="{_LEFT}" y="{y}" width="{end - _LEFT:.0f}" height="17" fill="{colour}"/>',
            f'<text x="{end + 6:.0f}" y="{y + 13}">{ratio}x <tspan fill="#666">{peer}</tspan></text>',
        )
    bottom = _TOP + len(rows) * _ROW
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 24}"'
            ' font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="white"/>',
            '<text x="10" y="24" font-size="15">Speed over the fastest of six other libraries, on one thread</text>',
            *parts,
            f'<path d="M{_LEFT + unit:.0f} {_TOP - 4}V{bottom}" stroke="black" stroke-dasharray="3"/>',
            f'<text x="{_LEFT + unit:.0f}" y="{bottom + 14}" text-anchor="middle">1x</text>',
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    CHART.write_text(chart(), "utf-8")
