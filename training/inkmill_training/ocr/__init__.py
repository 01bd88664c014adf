"""Training the line reader and the line detector."""
