"""Draws the typed results of a run for the terminal, and as HTML, Markdown and CSV. It decides nothing."""
