"""Plots, and the report as a web page and as a workbook."""
