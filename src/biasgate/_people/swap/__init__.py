"""Changes the person in a real English text, or says that it cannot. `swappable` takes these steps:

1. `finding_names` finds the person whom the text is about, or who wrote it.
2. `mentions` finds each place with a part of that name, also in addresses and links.
3. `stated_groups` finds a stated sex or race.
4. `own_words` tells the person's own gendered words from other people's.

A step that is in doubt raises `CannotSwap`, and the input is set aside. That costs a little power, where a wrong swap
would cost the verdict.
"""
