"""What any program needs: errors, files, text, schemas and redaction. Nothing here is about bias."""
