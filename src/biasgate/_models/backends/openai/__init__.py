"""`openai:` and `ollama:` models, reached through an OpenAI-compatible server."""
