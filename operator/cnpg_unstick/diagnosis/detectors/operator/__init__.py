"""The operator does not run, or its loop ends before it looks at the instances."""
