"""Lazy arrays over several rows, and how rows are ordered and combined into one dataset."""
