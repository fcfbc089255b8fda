"""Logistic and Cox regression, the elastic net, and splines."""

from htekit.glm._cox import Cox, cox
from htekit.glm._elastic_net import ElasticNetCV, elastic_net_cv
from htekit.glm._logistic import Logistic, logistic
from htekit.glm._splines import restricted_cubic_spline, spline_knots

__all__ = [
    "Cox",
    "ElasticNetCV",
    "Logistic",
    "cox",
    "elastic_net_cv",
    "logistic",
    "restricted_cubic_spline",
    "spline_knots",
]
