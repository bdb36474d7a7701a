"""Write tables and plots into the docs."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def _format_cell(value):
    if isinstance(value, str | int):
        return str(value)
    if value and abs(value) < 1e-3:
        return f"{value:.1e}".replace("e-0", "e-")
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}".rstrip(".")


def write_table(name, header, rows):
    """Replace the Markdown table that follows the marker ``<!-- name -->`` in the docs."""
    lines = [header, ["---"] * len(header), *rows]
    text = "".join(f"| {' | '.join(map(_format_cell, line))} |\n" for line in lines)
    print(text, flush=True)
    marker = f"<!-- {name} -->\n"
    (page,) = (page for page in DOCS_DIRECTORY.glob("*.md") if marker in page.read_text())
    page.write_text(re.sub(rf"{marker}(\|.*\n)*", marker + text, page.read_text()))


def create_figure(n_columns=1, n_rows=1, height=3.2, **options):
    return plt.subplots(n_rows, n_columns, figsize=(8, height), layout="constrained", **options)


def save_figure(name, figure):
    figure.savefig(DOCS_DIRECTORY / "plots" / f"{name}.png", dpi=100)
    plt.close(figure)


def format_parameters(parameters):
    if not parameters:
        return "default"
    return "`" + ", ".join(f"{name}={value!r}" for name, value in parameters.items()) + "`"


def format_duration(seconds):
    if seconds >= 1:
        return f"{_format_cell(seconds)} s"
    if seconds >= 1e-3:
        return f"{_format_cell(seconds * 1e3)} ms"
    return f"{_format_cell(seconds * 1e6)} µs"
