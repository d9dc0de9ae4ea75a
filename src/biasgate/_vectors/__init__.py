"""Reads files of word vectors, and computes their geometry: axes, analogies, debiasing and association."""
