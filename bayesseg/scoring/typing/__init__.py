"""Typing tools: the few questions or tasks that best tell the segments apart, and their exports."""
