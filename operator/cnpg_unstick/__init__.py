"""Says whether a CloudNativePG Cluster is all right, why not, and whether a change will go through."""

__version__ = "0.1.0"
