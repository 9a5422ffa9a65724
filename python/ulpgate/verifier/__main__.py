"""`python -m ulpgate.verifier LIBRARY`: imports PyTorch once, for C to fork."""

import sys

from ulpgate.target.library import load

if __name__ == "__main__":
    library = load("verify PROBLEM SOLUTION")
    from ulpgate.verifier import worker

    sys.exit(worker.run(library))
