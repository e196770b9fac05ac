import sys

from taskyard.task_store.main import main

sys.exit(main(sys.argv[1:]))
