from . import analysis as analysis
from . import cox as cox
from . import elastic_net as elastic_net
from . import evaluation as evaluation
from . import logistic as logistic
from . import metrics as metrics
from . import models as models
from . import scenarios as scenarios
from . import simulation as simulation

VERSION: str
NUMERICS_VERSION: int
