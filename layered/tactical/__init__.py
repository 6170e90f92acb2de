"""The executor: does one task at a time and writes its verdict."""
