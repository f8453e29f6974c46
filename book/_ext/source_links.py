"""Sphinx extension that gives the estimators their links to the source.

They call their public package their module, so that pickles name a path that stays. Sphinx would
look for their source there, and find none.
"""

import pkgutil

from sphinx.application import Sphinx


def module_of_source(app: Sphinx, module: str, attribute: str) -> str | None:
    """The module that defines a class's constructor. None leaves anything else to Sphinx."""
    if "." in attribute:
        return None
    documented = pkgutil.resolve_name(f"{module}:{attribute}")
    constructor = vars(documented).get("__init__") if isinstance(documented, type) else None
    return getattr(constructor, "__module__", None)


def setup(app: Sphinx) -> dict[str, bool]:
    app.setup_extension("sphinx.ext.viewcode")
    app.connect("viewcode-follow-imported", module_of_source)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
