import sys

from taskyard.gateway.main import main

sys.exit(main(sys.argv[1:]))
