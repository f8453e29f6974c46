"""The migration from format 3, which release eaa323e wrote, to format 4."""

from svm2k._storage.records import TAG, State, convert_nested


def upgrade(state: State) -> State:
    return convert_nested(state, after=_upgraded)


def _upgraded(value: object) -> object:
    if type(value) is dict and value.get(TAG) == "layout" and value.get("categories"):
        views = zip(value["widths"], value["names"], value["categories"], strict=True)
        widths, names = zip(*(_columns_as_given(*view) for view in views), strict=True)
        # The kinds of the columns were not recorded, so such a model cannot check them.
        return value | {"widths": list(widths), "names": list(names), "kinds": None}
    return value


def _columns_as_given(
    width: int, names: list[str] | None, categories: dict[int, list[str]]
) -> tuple[int, list[str] | None]:
    """Format 3 counted and named each indicator, as "color=red", in place of its column."""
    width -= sum(len(values) - 1 for values in categories.values())
    if names is None or not all(categories.values()):
        return width, None
    names = list(names)
    for position, values in sorted(categories.items()):
        name = names[position].removesuffix(f"={values[0]}")
        names[position : position + len(values)] = [name]
    return width, names
