"""thresholds.toml, waivers and the options, each validated once into frozen objects."""
