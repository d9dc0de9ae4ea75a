"""Scoring any sentence: the public `Scorer`, and the page and route behind `biasgate explore`."""
