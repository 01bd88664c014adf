"""Users' folders, lists and tables."""
