"""partial_fit: models from rows that come a chunk at a time."""
