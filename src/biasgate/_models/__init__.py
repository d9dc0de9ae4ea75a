"""Sends requests to models, and caches their replies. It does not read what a reply means.

One `Service` for the whole run owns the back ends, the cache and the request limits. A test reaches it through a
`ModelClient`, directly or from an xdist worker.
"""
