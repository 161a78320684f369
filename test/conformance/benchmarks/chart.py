"""Draws the last manager's figures as shares of the first one's."""

from __future__ import annotations

from html import escape

from benchmarks.rig import Figures

WIDTH, LABELS, FULL_BAR, ROW, TOP = 760, 240, 340, 24, 64
# These are no costs, or are ratios already.
LEFT_OUT = ("threads", "descriptors", "API restart")


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(text)}</text>'


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def draw(title: str, first: Figures, last: Figures) -> str:
    names = [name for name in first if first[name] and not any(word in name for word in LEFT_OUT)]
    height = TOP + ROW * len(names) + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img"'
        ' font-family="sans-serif" font-size="13" fill="#1f2328">',
        f'<title>{escape(title)}</title><rect width="100%" height="100%" fill="#fff"/>',
        _text(12, 24, title, 'font-size="15" font-weight="bold"'),
        _text(12, 44, "A full grey bar is 100%. Shorter is better.", 'fill="#59636e"'),
    ]
    for row, name in enumerate(names):
        y, share = TOP + ROW * row, last[name] / first[name]
        parts += [
            _text(LABELS - 10, y + 12, name, 'text-anchor="end"'),
            f'<rect x="{LABELS}" y="{y}" width="{FULL_BAR}" height="16" fill="#e3e6ea"/>',
            f'<rect x="{LABELS}" y="{y}" width="{FULL_BAR * min(share, 1):.1f}" height="16" fill="#1f6feb"/>',
            _text(LABELS + FULL_BAR + 44, y + 12, f"{share:.0%}", 'text-anchor="end" font-weight="bold"'),
            _text(LABELS + FULL_BAR + 54, y + 12, f"{_number(last[name])} of {_number(first[name])}", 'fill="#59636e"'),
        ]
    return "\n".join([*parts, "</svg>\n"])
