"""What the rest of inkmill knows of the print pipeline."""

from inkmill.declarations import Declarations


class PrintedDeclarations(Declarations):
    description = "ordinary printed pages"
    continuous_text = True
