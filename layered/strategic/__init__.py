"""The strategist: hands out tasks, settles results and keeps session-state.md."""
