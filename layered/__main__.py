"""`python -m layered`."""

from layered.cli.main import main

if __name__ == "__main__":
    main(prog_name="layered")
