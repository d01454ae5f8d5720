# Crawls ./seeds.txt into ./out. docs/docker.md lists the variables, which may go in ./.env.

x-image: &image
  build:
    context: .
    target: ${DD_IMAGE:-slim}

x-worker: &worker
  <<: *image
  user: ${DD_UID:-1000}:${DD_GID:-1000}
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  networks: [default, frontier]
  volumes:
    # The folder, not its files: Docker would make a directory in place of a missing model.
    - .:/crawl:ro
    - ./out:/crawl/out
    - keys:/keys
  depends_on:
    redis: {condition: service_healthy}
    prepare: {condition: service_completed_successfully}

x-environment: &environment
  REDIS_URL: redis://redis:6379
  CRAWL_NAME: ${CRAWL_NAME:-crawl}
  DD_CRAWLER_KEY: ${DD_CRAWLER_KEY:-}
  DD_CRAWLER_KEY_FILE: /keys/login.key

services:
  crawler:
    <<: *worker
    environment:
      <<: *environment
      DD_SPIDER: ${DD_SPIDER:-}
      DD_ARGS: ${DD_ARGS:-}
      DD_ONION_PROXY: ${DD_ONION_PROXY:-}
    # A worker exits with 0 when the crawl is finished, and then stays down.
    restart: on-failure
    # Time to finish the requests in flight, flush and give the leases back.
    stop_grace_period: 90s
    shm_size: 1gb

  redis:
    image: redis:7-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    restart: unless-stopped
    stop_grace_period: 60s
    networks: [frontier]
    volumes:
      - redis:/data
    healthcheck:
      # It answers LOADING until it has read its file.
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      timeout: 3s
      retries: 5
      start_period: 10m

  # Docker makes ./out as root. This hands it and the key's volume to the workers, then exits.
  prepare:
    <<: *image
    user: root
    network_mode: none
    entrypoint: [sh, -ec]
    command:
      - >-
        find /crawl/out -maxdepth 0 -user root -exec chown "$$OWNER" {} +;
        chown -R "$$OWNER" /keys
    environment:
      OWNER: ${DD_UID:-1000}:${DD_GID:-1000}
    volumes:
      - ./out:/crawl/out
      - keys:/keys

  dashboard:
    <<: *worker
    profiles: [dashboard]
    command: [serve, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *environment
      DD_CRAWLER_TOKEN: ${DD_CRAWLER_TOKEN:-}
    restart: on-failure:5
    ports:
      - 127.0.0.1:${DD_DASHBOARD_PORT:-8080}:8080

  tor:
    profiles: [tor]
    build: docker/tor
    restart: unless-stopped
    cap_drop: [ALL]

networks:
  frontier:
    internal: true

volumes:
  keys:
  redis:
