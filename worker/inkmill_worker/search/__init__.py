"""An SQLite index of a job's corrected text, kept in the user's cache folder, and the search over it."""
