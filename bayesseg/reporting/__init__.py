"""Plots, and the report as a web page and as a workbook."""

from bayesseg.reporting import plot as plot
