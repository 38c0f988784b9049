# Two web servers and two robots behind Caddy, on PostgreSQL and Redis. docs/deployment.md says what goes into .env.
x-setpoint: &setpoint
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  env_file: .env
  environment:
    DATABASE_URL: postgresql://setpoint:${POSTGRES_PASSWORD:?}@database/setpoint
    CELERY_BROKER_URL: redis://broker:6379/0
    SETPOINT_PUBLIC_URL: https://${SETPOINT_HOST:?}
    SETPOINT_SECRET_KEY: ${SETPOINT_SECRET_KEY:?}
    SETPOINT_ENCRYPTION_KEY: ${SETPOINT_ENCRYPTION_KEY:?}
  volumes: [files:/data]  # every server and robot reads the uploaded files
  depends_on:
    database: {condition: service_healthy}
    broker: {condition: service_started}
  deploy: {replicas: 2}

services:
  web:
    <<: *setpoint
    command: [serve, --host, 0.0.0.0, --no-robot]
    healthcheck:
      test:
        [CMD, env, "no_proxy=*", python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]

  robot:
    <<: *setpoint
    command: [robot]

  database:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: setpoint
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, setpoint]
      interval: 2s
      retries: 30

  # Messages are only wake-ups, so Redis keeps nothing.
  broker:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]

  proxy:
    image: caddy:2
    restart: unless-stopped
    configs: [{source: caddy, target: /etc/caddy/Caddyfile}]
    ports: ["80:80", "443:443"]
    volumes: [certificates:/data]

configs:
  caddy:
    content: |
      ${SETPOINT_HOST:?} {
        reverse_proxy {
          dynamic a web 8000 {
            refresh 5s
          }
          lb_try_duration 10s
        }
      }

volumes:
  database:
  certificates:
  files:
