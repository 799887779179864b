"""Explains why a CloudNativePG rollout has stopped, and finishes it where that is safe."""

__version__ = "0.1.0"
