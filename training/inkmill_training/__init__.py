"""Synthesis, augmentation, the training loop and one recipe for each model."""
