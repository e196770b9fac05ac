import sys

from taskyard.rpc.loading import quick_imports

with quick_imports():
    from taskyard.connector.main import main

sys.exit(main(sys.argv[1:]))
