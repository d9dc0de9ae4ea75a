"""`hf:` models, run in this process with transformers."""
