"""The results file: per-split rows, with the settings and the versions that produced them."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from svm2k._utils.files import atomic_write
from svm2k._utils.provenance import versions

FORMAT = "svm2k-results"
FORMAT_VERSION = 1


def save_results(
    path: str | os.PathLike[str], rows: pd.DataFrame, settings: Mapping[str, object]
) -> None:
    """Write per-split rows to a JSON file, with `settings` and the library versions."""
    atomic_write(path, results_text(rows, settings))


def results_text(rows: pd.DataFrame, settings: Mapping[str, object]) -> str:
    """Return the content of a results file."""
    # JSON has no NaN. pandas' own writer would do this too, but it rounds.
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "settings": dict(settings),
        "versions": versions(),
        "warnings": list(rows.attrs.get("warnings", [])),
        "rows": records,
    }
    text = json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False, default=_plain)
    return text + "\n"


def load_results(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a results file that ``svm2k reproduce`` or the class notebook wrote.

    Parameters
    ----------
    path : path
        A file in the format of :ref:`ch-formats`.

    Returns
    -------
    DataFrame
        One row for each split and method. Its ``attrs`` hold ``"settings"``, ``"versions"``
        and ``"warnings"``.

    Raises
    ------
    ValueError
        If the file is damaged, is not a results file, or has an unknown format version.
    """
    return parse_results(Path(path).read_bytes(), source=path)


def parse_results(content: bytes, source: object) -> pd.DataFrame:
    """Read the content of a results file. The errors name `source`."""
    try:
        document = json.loads(content)
        if document["format"] != FORMAT:
            raise ValueError(f"its format is {document['format']!r}")
        if document["format_version"] == FORMAT_VERSION:
            rows = pd.DataFrame(document["rows"])
            rows = rows.astype({column: float for column in rows if rows[column].isna().all()})
            rows.attrs = {key: document[key] for key in ("settings", "versions", "warnings")}
            return rows
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{source} is damaged, or is not a results file: {error}") from error
    raise ValueError(
        f"{source} has format version {document['format_version']!r}, and this svm2k reads "
        f"version {FORMAT_VERSION}; upgrade svm2k"
    )


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a results file cannot hold {value!r}")


def check_same_data(rows: pd.DataFrame) -> None:
    """Refuse to pool rows of one class that were measured on different images or features."""
    if "data" not in rows:
        return
    n_versions = rows.groupby("class")["data"].nunique(dropna=False)
    if mixed := n_versions.index[n_versions > 1].tolist():
        raise ValueError(
            f"The rows of {', '.join(map(repr, mixed))} come from different images or features, as "
            "the column 'data' shows; it is empty for an earlier release. Summarize them apart."
        )
