"""Generated trials against real CloudNativePG, which score the product's verdicts and advice. See docs/e2e.md."""
