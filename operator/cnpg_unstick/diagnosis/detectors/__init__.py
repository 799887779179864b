"""The detectors say why a Cluster is stuck. causes.py has a row for each reason that they give."""
