"""Segments at work: typing tools, the bridge to a customer base, and monitoring."""
