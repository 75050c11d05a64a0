"""`python -m kinrule`."""

import sys

from kinrule.cli import main

if __name__ == "__main__":
    sys.exit(main())
