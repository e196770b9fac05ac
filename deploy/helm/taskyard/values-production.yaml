# Taskyard on a PostgreSQL that you run elsewhere. Copy this file, and put in your own names and network.
settings:
  TASKYARD_ALLOWED_HOST: taskyard.example.com
  TASKYARD_CONSOLE_URL: https://taskyard.example.com
mutualTLS: true
database:
  mode: external
  network: 192.0.2.0/24
runtime:
  autoscaling:
    enabled: true
