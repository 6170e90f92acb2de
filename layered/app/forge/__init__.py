"""Issues, pull requests and their comments."""
