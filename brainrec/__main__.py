"""`python -m brainrec`."""

from brainrec.cli import main

if __name__ == "__main__":
    main()
