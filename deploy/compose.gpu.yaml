# docker compose -f compose.yaml -f compose.gpu.yaml up --detach --build
services:
  worker:
    build:
      args: {DEVICE: cuda}
    command: [worker, --device=cuda, --metrics-host=0.0.0.0, --metrics-port=9100]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
