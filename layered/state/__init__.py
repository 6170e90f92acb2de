"""The state of a workspace as a fold of its journal. Nothing here does I/O."""
