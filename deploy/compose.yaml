# Taskyard on one machine, with PostgreSQL. From the top of the checkout:
#   deploy/secrets/generate
#   docker compose -f deploy/compose.yaml --env-file deploy/secrets/generated/tokens.env up --build
# The services speak plain text on private networks, and their ports are published on loopback alone.
name: taskyard

x-service: &service
  image: taskyard:0.1.0
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: ["/tmp:exec,mode=1777"]

x-settings: &settings
  TASKYARD_ALLOW_PLAINTEXT: "true"

services:
  postgres:
    image: postgres:17-bookworm
    restart: unless-stopped
    environment:
      PGDATA: /var/lib/postgresql/data/pgdata
      POSTGRES_USER: taskyard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/secrets/generate and pass its tokens.env as --env-file}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=taskyard]
      interval: 5s
      start_period: 1m
    networks: [database]
    volumes: ["database:/var/lib/postgresql/data"]

  task-store:
    <<: *service
    build: {context: .., dockerfile: deploy/docker/services.Dockerfile}
    command: [serve, task-store]
    environment:
      <<: *settings
      TASKYARD_LISTEN: 0.0.0.0:7601
      TASKYARD_DATABASE_URL: postgresql://taskyard@postgres/taskyard
      PGPASSWORD: ${POSTGRES_PASSWORD:?}
      TASKYARD_SERVICE_TOKEN: ${TASKYARD_SERVICE_TOKEN:?}
      TASKYARD_OPERATOR_TOKEN: ${TASKYARD_OPERATOR_TOKEN:?}
      TASKYARD_MEMBER_TOKEN: ${TASKYARD_MEMBER_TOKEN:?}
      TASKYARD_RUNTIME_TOKEN: ${TASKYARD_RUNTIME_TOKEN:?}
      TASKYARD_CONNECTOR_TOKEN: ${TASKYARD_CONNECTOR_TOKEN:?run deploy/secrets/generate again}
    depends_on:
      postgres: {condition: service_healthy}
    networks: [database, store]

  scheduler:
    <<: *service
    command: [serve, scheduler]
    environment:
      <<: *settings
      TASKYARD_LISTEN: 0.0.0.0:7600
      TASKYARD_STORE: task-store:7601
      TASKYARD_SERVICE_TOKEN: ${TASKYARD_SERVICE_TOKEN:?}
      TASKYARD_DRAIN_TIMEOUT: 5m
    depends_on: [task-store]
    networks: [store, default]
    ports: ["127.0.0.1:7600:7600"]

  gateway:
    <<: *service
    command: [serve, gateway]
    environment:
      <<: *settings
      TASKYARD_LISTEN: 0.0.0.0:7680
      TASKYARD_SERVER: scheduler:7600
    depends_on: [scheduler]
    ports: ["127.0.0.1:7680:7680"]

  connector:
    <<: *service
    command: [serve, connector]
    env_file:
      - {path: secrets/generated/connector.env, required: false}  # NOTIFY_TEAM, FORGE_TOKEN and the like
    environment:
      <<: *settings
      TASKYARD_SERVER: scheduler:7600
      TASKYARD_TOKEN: ${TASKYARD_CONNECTOR_TOKEN:?run deploy/secrets/generate again}
    depends_on: [scheduler]
    stop_grace_period: 30s  # A delivery that is under way gets 10 s to finish.

  runtime:
    <<: *service
    image: taskyard-runtime:0.1.0
    build: {context: .., dockerfile: deploy/docker/runtime.Dockerfile}
    command: [serve, runtime-agent]
    env_file:
      - {path: secrets/generated/tool-keys.env, required: false}  # ANTHROPIC_API_KEY and the like
    environment:
      <<: *settings
      TASKYARD_SERVER: scheduler:7600
      TASKYARD_TOKEN: ${TASKYARD_RUNTIME_TOKEN:?}
      TASKYARD_NAME: compose
      TASKYARD_DATA_DIR: /var/lib/taskyard/runtime
      TASKYARD_SLOTS: "4"
      TASKYARD_SSH_DIR: /etc/taskyard/ssh
    depends_on: [scheduler]
    stop_grace_period: 10m  # the drain timeout, and as long again to upload checkpoints
    volumes:
      - runtime-data:/var/lib/taskyard
      - runtime-home:/home/taskyard
      - ./secrets/generated/git-ssh:/etc/taskyard/ssh:ro  # `key` and `known_hosts`, or nothing

networks:
  database: {internal: true}
  store: {internal: true}

volumes:
  database:
  runtime-data:
  runtime-home:
