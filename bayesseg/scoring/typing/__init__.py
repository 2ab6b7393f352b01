"""Typing tools: the few questions or tasks that best tell the segments apart, and their exports.

Throughout this folder, *classes* are the segments as they were before any merge, and `joining` is the 0/1
matrix of shape (classes, segments) that adds them up. An answer's *position* is its row in its question's
table of points, where row 0 is no answer.
"""
