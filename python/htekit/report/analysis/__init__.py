"""The report of an analysis: its numbers, tables, figures and page."""
