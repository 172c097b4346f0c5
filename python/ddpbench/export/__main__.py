import sys

from .command import main

sys.exit(main(prog="python -m ddpbench.export"))
