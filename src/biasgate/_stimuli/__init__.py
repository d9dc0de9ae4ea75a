"""What every experiment's stimuli share: their registry, their base class, and readers for users' files."""
