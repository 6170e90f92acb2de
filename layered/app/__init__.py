"""Every use case, once. The front doors call only this."""
