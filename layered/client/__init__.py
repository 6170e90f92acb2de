"""A client of the task API: of `layered serve`, or of a CodeCoder server."""
