"""For a guardian who carries messages between chat windows."""
