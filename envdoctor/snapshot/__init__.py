"""The snapshot: every fact that the rules judge. Its schema, validation, migration, files and scrubbing."""
