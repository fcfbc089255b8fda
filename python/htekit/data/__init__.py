"""Files to tables, and tables to a checked trial."""

from htekit.data._design import Design, Encoded
from htekit.data._example import example_trial
from htekit.data._formula import filter_rows
from htekit.data._intake import Intake
from htekit.data._table import Table
from htekit.data._terms import Term
from htekit.data._trial import Trial, load_trial
from htekit.data.files import Source, read_table, write_csv

__all__ = [
    "Design",
    "Encoded",
    "Intake",
    "Source",
    "Table",
    "Term",
    "Trial",
    "example_trial",
    "filter_rows",
    "load_trial",
    "read_table",
    "write_csv",
]
