"""Reads a model's raw reply: its reasoning, a refusal, a decision, a gender or a word."""
