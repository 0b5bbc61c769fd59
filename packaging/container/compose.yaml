# flowsentry on one box. See docs/fleet.md.
name: flowsentry

services:
  flowsentry:
    image: ${FLOWSENTRY_IMAGE:-localhost/flowsentry}
    restart: unless-stopped
    # For finding cameras, for RTSP over UDP, and so that links and `node` are the box's own.
    network_mode: host
    uts: host
    # The rest of the config, with its passwords. It may be empty: the page can set cameras too.
    env_file: flowsentry.env
    environment:
      FLOWSENTRY__WEB__LISTEN: ${FLOWSENTRY_LISTEN:-0.0.0.0}:${FLOWSENTRY_PORT:-8420}
    volumes:
      - state:/var/lib/flowsentry
    devices:
      - /dev/dri
    # By number, since the box's groups are not the image's.
    group_add:
      - ${RENDER_GID:?set it to the number that `stat -c %g /dev/dri/renderD128` prints}
      - ${VIDEO_GID:-44}
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    stop_grace_period: 10s
    # This shows an offline camera in `docker compose ps`, and restarts nothing.
    healthcheck:
      test: [CMD, curl, --silent, --show-error, --fail-with-body, --noproxy, "*", "http://127.0.0.1:${FLOWSENTRY_PORT:-8420}/healthz"]
      start_period: 2m
    logging:
      driver: json-file
      options: {max-size: 10m}

volumes:
  state:
