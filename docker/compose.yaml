# An array on this machine:   DEVICE=ReSpeaker docker compose --profile array up
# Replicas behind nginx:      TOKEN=... HOSTS=speech.example.org docker compose --profile replicas up
x-beamscribe: &beamscribe
  image: beamscribe
  build: { context: .., dockerfile: docker/Dockerfile }
  restart: unless-stopped
  volumes: ["data:/data"]

x-replica: &replica
  <<: *beamscribe
  profiles: [replicas]
  environment:
    BEAMSCRIBE_SERVER__TOKEN: ${TOKEN:-}
    BEAMSCRIBE_SERVER__HOSTS: ${HOSTS:-}

services:
  array:
    <<: *beamscribe
    profiles: [array]
    ports: ["127.0.0.1:8000:8000"]
    environment:
      BEAMSCRIBE_DEVICE: ${DEVICE:-}
      BEAMSCRIBE_ARRAY: ${ARRAY:-}
      BEAMSCRIBE_SERVER__TOKEN: ${TOKEN:-}
    # A mount and a rule for ALSA's major number, since `devices` would not see an array plugged in again.
    volumes: ["data:/data", "/dev/snd:/dev/snd"]
    device_cgroup_rules: ["c 116:* rw"]
    group_add: ["${AUDIO_GID:-29}"] # getent group audio

  replica-1: *replica
  replica-2: *replica

  proxy:
    image: nginx:1.28-alpine
    profiles: [replicas]
    restart: unless-stopped
    depends_on: [replica-1, replica-2]
    ports: ["8443:8443"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro", "./tls:/etc/nginx/tls:ro"]

volumes:
  data:
