"""htekit's numbers, computed again through statsmodels and by their plain definitions.

It needs the extra `check`.
"""

from htekit.crosscheck._check import Check
from htekit.crosscheck._installation import installation
from htekit.crosscheck._refit import refit
from htekit.crosscheck._replay import replay

__all__ = ["Check", "installation", "refit", "replay"]
