"""A package, so that these modules never clash with a project's own tests of the same name."""
