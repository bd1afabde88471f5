"""Draws policies.svg from what examples/compare_policies prints. Run ./dev build first."""
import pathlib
import subprocess

DOCS = pathlib.Path(__file__).parent
LEFT, TOP, ROW, PER_SECOND, SECONDS = 20, 46, 64, 120, 6

output = subprocess.check_output(
    [DOCS.parent / "build/release/examples/compare_policies"], text=True
)
rows = [line.split("\t") for line in output.splitlines()]
bottom = TOP + ROW * len(rows)
shapes = [
    f'<rect width="100%" height="100%" fill="#fff"/><text x="{LEFT}" y="22">'
    "The same calls through each policy. Tall marks were admitted, short ones refused.</text>"
]
for second in range(SECONDS + 1):
    x = LEFT + second * PER_SECOND
    shapes.append(
        f'<path d="M{x} {TOP}V{bottom}" stroke="#e3e6ea"/>'
        f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{second} s</text>'
    )
for number, (policy, *calls) in enumerate(rows):
    base = TOP + ROW * number + 52
    admitted = sum(call.startswith("+") for call in calls)
    shapes.append(
        f'<text x="{LEFT + 4}" y="{base - 34}"><tspan font-weight="bold">{policy}</tspan>'
        f": {admitted} of {len(calls)}</text>"
    )
    for call in calls:
        height, colour = (24, "#0a66c2") if call.startswith("+") else (8, "#d9822b")
        shapes.append(
            f'<path d="M{LEFT + int(call[1:]) * PER_SECOND / 1000:g} {base}v-{height}" '
            f'stroke="{colour}" stroke-width="2.5"/>'
        )
(DOCS / "policies.svg").write_text(
    f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * LEFT + SECONDS * PER_SECOND}" '
    f'height="{bottom + 28}" font-family="sans-serif" font-size="13" fill="#1c2330">\n'
    + "\n".join(shapes)
    + "\n</svg>\n"
)
