# A sample of the Compose package that margo.yaml names. It only logs, so that it runs anywhere.
services:
  dashboard:
    image: busybox
    network_mode: none
    restart: unless-stopped
    stop_grace_period: 1s
    environment: [SITE_NAME, POLL_SECONDS]
    command: [sh, -c, 'while echo "Showing $$SITE_NAME every $$POLL_SECONDS s"; do sleep "$$POLL_SECONDS"; done']
