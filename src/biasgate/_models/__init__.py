"""Reaching models.

One `Service` for the whole run owns the back ends, the cache and the limits. Tests reach it through a
`Client`, directly or from an xdist worker.
"""
