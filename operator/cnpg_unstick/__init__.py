"""Explains why a CloudNativePG rollout has stopped, and finishes it where that is safe."""

from cnpg_unstick import aliases

__version__ = "0.1.0"

aliases.install()
