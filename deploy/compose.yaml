# A relay behind Caddy, which gets and renews its certificate. Set RELAY_HOST in a file named .env.
name: lorelog

services:
  relay:
    build:
      context: ..
      dockerfile: deploy/Containerfile
    restart: unless-stopped
    environment:
      LORELOG_REMOTE_PUBLIC_ORIGIN: https://${RELAY_HOST:?Set RELAY_HOST to the relay's name in DNS}
      # The relay believes X-Forwarded-For, so never publish its port 7792.
      LORELOG_REMOTE_TRUSTED_PROXY: "true"
      LORELOG_REMOTE_METRICS_LISTEN: 0.0.0.0:7794
    ports:
      - 127.0.0.1:7794:7794
    volumes:
      - relay:/data
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:7792/healthz')"]

  caddy:
    image: docker.io/library/caddy:2
    restart: unless-stopped
    environment:
      RELAY_HOST: ${RELAY_HOST}
    ports:
      - 80:80
      - 443:443
    networks:
      default:
        aliases:
          - ${RELAY_HOST} # So that `relay status` reaches Caddy under the public name.
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - caddy:/data

volumes:
  relay:
  caddy:
