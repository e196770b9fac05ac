import sys

from taskyard.runtime_agent.main import main

sys.exit(main(sys.argv[1:]))
