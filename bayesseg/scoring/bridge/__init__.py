"""Carrying a survey's segments onto a customer database.

Throughout this folder, the *base* is the customer table, and the *users* are the people that the bridge learns
from, whose survey answers and customer columns are both known. *Classes* are the segments as they were before
any merge, and `joining` is the 0/1 matrix of shape (classes, segments) that adds them up.
"""
