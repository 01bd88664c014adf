"""What a character is to its page."""

ROLES = ("body", "note", "margin")
BODY, NOTE, MARGIN = range(3)
