"""Reading and checking fixtures/ and the data files that users bring."""
