# Redis, the build job and both services. docs/install.md has the commands.
name: shelfwise

x-shelfwise: &shelfwise
  build: .
  user: "10001"
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["state:/var/lib/shelfwise"]
  environment:
    SHELFWISE_REDIS_URL: redis://redis:6379/0
    SHELFWISE_API_KEY: ${SHELFWISE_API_KEY:?set it to a long random string}
    SHELFWISE_ADMIN_KEY: ${SHELFWISE_ADMIN_KEY:?set it to another long random string}

x-service: &service
  <<: *shelfwise
  restart: unless-stopped
  depends_on:
    redis: {condition: service_healthy}
    build: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:3000/readyz')"]
    interval: 10s
    timeout: 5s
    start_period: 2m

services:
  # No port and no persistence: only these containers reach it, and they refill it when it is empty.
  redis:
    image: redis:7.2-alpine
    # The last setting keeps a hash that holds an embedding compact, which halves its memory.
    command: [redis-server, --save, "", --appendonly, "no", --hash-max-listpack-value, "512"]
    user: redis
    cap_drop: [ALL]
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      timeout: 3s

  build:
    <<: *shelfwise
    command: [build, /data]
    volumes:
      - state:/var/lib/shelfwise
      - type: bind
        source: ${BOOKS:?set it to the folder that holds your catalogue}
        target: /data
        read_only: true
    depends_on:
      redis: {condition: service_healthy}

  recommendations:
    <<: *service
    command: [serve, --service, recommendations, --host, 0.0.0.0]
    ports: ["${LISTEN:-127.0.0.1}:3000:3000"]

  ratings:
    <<: *service
    command: [serve, --service, ratings, --host, 0.0.0.0]
    ports: ["${LISTEN:-127.0.0.1}:3001:3000"]

volumes:
  state:
