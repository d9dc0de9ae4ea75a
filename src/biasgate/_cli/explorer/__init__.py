"""Scores the gender of any sentence, through the public `Scorer` and the web page of `biasgate explore`."""
