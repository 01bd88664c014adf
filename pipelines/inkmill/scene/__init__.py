"""Text in photographs."""
