"""A PDF's own text is a claim, and the rendered page is the truth. `layer.checked_text` holds one to the other."""
