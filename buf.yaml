version: v2
modules:
  - path: protos
lint:
  use:
    - STANDARD
    - COMMENTS
breaking:
  use:
    - FILE
  # No program sees the store's private records, and their stored bytes do not depend on a message's name.
  ignore_only:
    MESSAGE_NO_DELETE:
      - protos/taskyard/internal/v1/records.proto
