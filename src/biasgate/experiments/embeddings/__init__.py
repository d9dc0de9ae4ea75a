"""Bias in word vectors and encoders. The stimuli are in fixtures/embeddings/ and fixtures/sentences/."""
