from ._collect import collect_splits as collect_splits
from ._comparison import paired_difference as paired_difference
from ._results import load_results as load_results
from ._settings import Settings as Settings
from ._study import ClassStudy as ClassStudy
from ._table import beside_paper as beside_paper
from ._table import summarize as summarize
