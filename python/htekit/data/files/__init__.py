"""Files and frames to tables, and frames to CSV."""

from htekit.data.files._read import Source, read_table
from htekit.data.files._write import write_csv

__all__ = ["Source", "read_table", "write_csv"]
