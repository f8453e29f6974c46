from ._protocol import collect_splits as collect_splits
from ._protocol import draw_labeled as draw_labeled
from ._protocol import summarize as summarize
from ._results import load_results as load_results
from ._settings import Settings as Settings
from ._study import ClassStudy as ClassStudy
from ._table import beside_paper as beside_paper
from ._table import paired_difference as paired_difference
