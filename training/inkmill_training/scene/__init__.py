"""Training the networks that find and read text in photographs."""
