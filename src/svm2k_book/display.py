"""Cell outputs that the book can place in its pages and that nbval can compare as text."""

import base64
import hashlib
import html
import io
import json
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Value = TypeVar("_Value")
# MyST-NB lifts outputs with this prefix out of the page and keeps them for `{glue:text}`.
_GLUE_PREFIX = "application/papermill.record/"
_WHY_STILL = (
    "This is a still picture, because the figure's script has not run. Jupyter runs scripts only "
    "in a notebook that you trust: run this cell again, or choose Trust Notebook in the command "
    "palette. On a web page, turn on JavaScript."
)


def publish(bundle: dict[str, str], metadata: dict[str, object] | None = None) -> None:
    """Add one output, given as a map from MIME type to content, to the running cell."""
    from IPython.display import display

    display(bundle, raw=True, metadata=metadata)


def format_number(value: object, spec: str) -> str:
    """Format `value`, without the sign of a rounded zero, which differs between machines."""
    text = format(value, spec)
    rounds_to_zero = text.startswith("-0") and not set(text) & set("123456789")
    return format(0.0, spec) if rounds_to_zero else text


def glue(name: str, value: object, spec: str = "") -> None:
    """Keep `value`, formatted by `spec`, for ``{glue:text}`name``` in the prose.

    nbval compares the text ``name = value``. Jupyter prefers the empty HTML, and shows nothing.
    """
    if not spec and pd.api.types.is_float(value):
        raise ValueError(f"Give {name!r} a format such as '.2f': its last digits are not stable.")
    text = format_number(value, spec)
    # MyST-NB evaluates what it is given: unquoted, 0.50 would print as 0.5 and 1,400 as a tuple.
    publish(
        {
            f"{_GLUE_PREFIX}text/plain": repr(text),
            "text/plain": f"{name} = {text}",
            "text/html": "",
        },
        {"scrapbook": {"name": name, "mime_prefix": _GLUE_PREFIX}},
    )


def show_table(
    frame: pd.DataFrame, spec: str | Mapping[str, str] = ".3f", *, index: bool = True
) -> None:
    """Display `frame` as a Markdown table, whose headings and cells may hold ``$formulas$``.

    `spec` formats the floats: one format for all columns, or a map from column to format
    (".3f" where it has none). Missing values are left blank.
    """
    if index:
        names = [name or " " * (i + 1) for i, name in enumerate(frame.index.names)]
        frame = frame.rename_axis(names).reset_index()

    def cell(value: object, column: str = "") -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return ""
        if pd.api.types.is_float(value):
            return format_number(value, spec if isinstance(spec, str) else spec.get(column, ".3f"))
        return str(value).replace("|", r"\|")

    rows = [
        [cell(str(column)) for column in frame.columns],
        ["--:" if pd.api.types.is_numeric_dtype(dtype) else ":--" for dtype in frame.dtypes],
        *(list(map(cell, row, frame.columns)) for row in frame.itertuples(index=False)),
    ]
    publish({"text/markdown": "\n".join(f"| {' | '.join(row)} |" for row in rows)})


def image_tag(figure: "Figure", alt: str, attributes: str = 'style="max-width:100%"') -> str:
    """An HTML image that holds `figure`."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return f'<img src="{source}" alt="{html.escape(alt)}" {attributes}>'


def script_literal(value: object) -> str:
    """`value` as JavaScript that cannot end the script element around it."""
    return json.dumps(value, separators=(",", ":")).replace("</", r"<\/")


def publish_interactive(name: str, *, still: str, script: str, text: str, style: str = "") -> None:
    """Display the HTML `still` in an element of class `name`, which `script` fills as ``root``.

    Jupyter strips the scripts from a notebook that is not trusted. The still picture then stays,
    with a note that says why. nbval sees only `text`.
    """
    # Jupyter may move the script or show an output twice, so the script looks for its element.
    waiting = f'data-waiting="{hashlib.sha256(script.encode()).hexdigest()[:12]}"'
    page = (
        f"{f'<style>{style}</style>' if style else ''}"
        f'<div class="{name}" {waiting}>{still}<p><em>{_WHY_STILL}</em></p></div>'
        f"<script>document.querySelectorAll('[{waiting}]').forEach((root) => {{\n"
        f"delete root.dataset.waiting;\n{script}\n}});</script>"
    )
    publish({"text/html": page, "text/plain": text})


def slider(
    draw: Callable[[_Value], "Figure"],
    values: Sequence[_Value],
    *,
    label: str,
    alt: str,
    spec: str = "g",
    start: int = 0,
) -> None:
    """Display the figure ``draw(value)`` under a slider over `values`, first at index `start`.

    Every frame is drawn now and embedded, so the slider needs no kernel and no network.
    """
    import matplotlib.pyplot as plt

    frames = []
    for position, value in enumerate(values):
        figure, text = draw(value), f"{label} = {value:{spec}}"
        style = f"max-width:100%;display:{'inline' if position == start else 'none'}"
        attributes = f'data-text="{html.escape(text)}" style="{style}"'
        frames.append(image_tag(figure, f"{alt} ({text})", attributes))
        plt.close(figure)
    on_input = (
        "const box = this.closest('.svm2k-slider'), frames = box.querySelectorAll('img');"
        "frames.forEach((frame, i) => frame.style.display = i == this.value ? 'inline' : 'none');"
        "box.querySelector('output').textContent = frames[this.value].dataset.text;"
    )
    control = (
        '<div style="display:flex;gap:1em;align-items:center;justify-content:center">'
        f'<input type="range" min="0" max="{len(values) - 1}" value="{start}" autocomplete="off" '
        f'aria-label="{html.escape(label)}" style="width:55%" oninput="{on_input}">'
        '<output style="min-width:8em;text-align:left">'
        f"{html.escape(f'{label} = {values[start]:{spec}}')}</output></div>"
    )
    publish_interactive(
        "svm2k-slider",
        still=frames[start],
        script=f"root.innerHTML = {script_literal(control + ''.join(frames))};",
        text=f"<Slider over {len(values)} values of {label}>",
    )
