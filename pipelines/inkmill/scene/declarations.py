"""What the rest of inkmill knows of the scene pipeline."""

from inkmill.declarations import Declarations


class SceneDeclarations(Declarations):
    description = "text in photographs"
