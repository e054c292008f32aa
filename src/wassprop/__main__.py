"""`python -m wassprop` is the `wassprop` command."""

from wassprop.cli.app import main

if __name__ == "__main__":
    main()
