"""Finding the places to sign in a contract, and telling which are signed."""
