"""All that is POSIX: files, locks, file events and processes."""
