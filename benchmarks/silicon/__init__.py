"""The timing model against measurements of real chips. docs/accuracy.md has the method and the results."""
