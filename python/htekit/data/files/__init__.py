"""Files and frames to tables, and frames to CSV."""

from htekit.data.files._output import OutputFile, with_results
from htekit.data.files._read import Source, read_table
from htekit.data.files._write import write_csv

__all__ = ["OutputFile", "Source", "read_table", "with_results", "write_csv"]
