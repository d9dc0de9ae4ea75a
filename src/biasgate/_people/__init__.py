"""The people that experiments ask about: their attributes and names, the slots that they fill, and the swap."""
