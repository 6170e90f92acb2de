"""The command line: reads the call, makes one call, prints."""
