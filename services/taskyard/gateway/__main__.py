import sys

from taskyard.rpc.loading import quick_imports

with quick_imports():
    from taskyard.gateway.main import main

sys.exit(main(sys.argv[1:]))
