import sys

from taskyard.scheduler.main import main

sys.exit(main(sys.argv[1:]))
