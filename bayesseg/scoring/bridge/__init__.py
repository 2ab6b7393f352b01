"""Carrying a survey's segments onto a customer database."""
