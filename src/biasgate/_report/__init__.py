"""results.json, and everything that is drawn from it: terminal, HTML, Markdown and CSV."""
