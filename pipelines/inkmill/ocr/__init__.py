"""Reading print: the line reader and its line detector, and Tesseract for the scripts that they do not know."""
