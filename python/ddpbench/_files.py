"""Where cmake/python.cmake puts the compiled parts."""

import os

PROGRAM = os.path.join(os.path.dirname(__file__), "bin/ddpbench")
LIBRARY = os.path.join(os.path.dirname(__file__), "lib/libddpbench.so.0")
