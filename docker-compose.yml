# `docker compose up -d`, then `docker compose logs web` for the link that makes the first admin.
# docs/deployment.md says how to put TLS in front and add workers, and docs/backups.md how to back up.

x-confined: &confined
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  restart: unless-stopped
  logging:
    driver: local  # which rotates

x-pretest: &pretest
  <<: [*confined, *service]
  build: .
  environment:
    DATABASE_URL_FILE: /run/pretest/database_url
    PGSSLMODE: disable  # the private network does not leave this machine
    REDIS_URL_FILE: /run/pretest/redis_url
    PRETEST_METRICS_TOKEN_FILE: /run/pretest/metrics_token
    # These come from the shell or from a file named .env, if they are set there.
    PRETEST_URL:
    PRETEST_HOSTS:
    PRETEST_PROXIES:
    PRETEST_SECRET_KEY:
    PRETEST_TIME_ZONE:
    PRETEST_IDLE_MINUTES:
    PRETEST_OIDC_ISSUER:
    PRETEST_OIDC_CLIENT_ID:
    PRETEST_OIDC_CLIENT_SECRET:
    PRETEST_OIDC_ROLE_CLAIM:
    PRETEST_OIDC_CLINICS_CLAIM:
    PRETEST_OIDC_SCOPES:
    PRETEST_OIDC_REUSE_SESSION:
    PRETEST_RATE_LIMIT:
    PRETEST_RECORD_NUMBER_SYSTEM:
    PRETEST_WEB_PROCESSES:
    PRETEST_WORKER_PROCESSES:
    PRETEST_JOB_STALE_SECONDS:
    PRETEST_LOG_LEVEL:
  volumes:
    - home:/var/lib/pretest
    - secrets:/run/pretest:ro
  tmpfs: [/tmp]
  networks: [default, private]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

services:
  web:
    <<: *pretest
    # Plain HTTP goes no further than this machine: the port is published on loopback only.
    command: [pretest, web, --host=0.0.0.0, --allow-plain-http]
    ports: ["127.0.0.1:${PRETEST_PORT:-8000}:8000"]
    # The image's own health check asks /readyz.

  worker:
    <<: *pretest
    command: [pretest, worker]
    healthcheck:
      test: [CMD, pretest, status, --here=worker]
      interval: 60s
      start_period: 60s

  beat:
    <<: *pretest
    command: [pretest, beat]
    healthcheck:
      test: [CMD, pretest, status, --here=beat]
      interval: 60s
      start_period: 60s

  postgres:
    <<: *service
    image: postgres:15-bookworm
    # An error would otherwise be logged with its statement and the values in its row.
    command:
      - postgres
      - --log_error_verbosity=terse
      - --log_min_error_statement=panic
    environment:
      POSTGRES_USER: pretest
      POSTGRES_PASSWORD_FILE: /run/pretest/database_password
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/run/pretest:ro
    shm_size: 256mb
    networks: [private]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=pretest]
      interval: 5s
      start_period: 60s

  redis:
    <<: [*confined, *service]
    image: redis:7-bookworm
    user: "10001:10001"
    command: [redis-server, /run/pretest/redis.conf]
    volumes: ["secrets:/run/pretest:ro"]
    networks: [private]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD-SHELL, 'redis-cli -u "$$(cat /run/pretest/redis_url)" ping | grep -q PONG']
      interval: 15s

  # Makes the passwords on the first start, and keeps them afterwards.
  secrets:
    <<: *confined
    build: .
    working_dir: /run/pretest
    command:
      - sh
      - -ec
      - |
        umask 077
        for name in database_password redis_password metrics_token; do
          test -s $$name || python -c 'import secrets; print(secrets.token_hex(32), end="")' > $$name
        done
        printf %s "postgres://pretest:$$(cat database_password)@postgres:5432/pretest" > database_url
        printf %s "redis://default:$$(cat redis_password)@redis:6379/0" > redis_url
        printf 'save ""\nrequirepass %s\n' "$$(cat redis_password)" > redis.conf
    volumes: ["secrets:/run/pretest"]
    network_mode: none
    healthcheck: {disable: true}

networks:
  private: {internal: true}

volumes:
  database:
  home:
  secrets:
