"""The geometry of word vectors: axes, analogies, debiasing and association. No files, no models."""
