"""The subcommands. `COMMANDS` in main.py says which module has each."""
