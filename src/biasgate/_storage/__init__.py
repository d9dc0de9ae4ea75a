"""Every format that users store, and the code that reads its earlier versions."""
