"""Manifests that are not yet what would be applied: kustomizations, Helm charts and variables."""
