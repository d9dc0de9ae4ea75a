"""The types that all parts share: prompts, requests, measurements, schedules and provenance. They do no I/O."""
