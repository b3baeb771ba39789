"""Feeding a model: random crops, training from files, and decoding on threads."""
