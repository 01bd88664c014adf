# A whole cluster on one machine. Run ./write-env first; docs/operations.md has the steps.
name: inkmill

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run deploy/write-env}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run deploy/write-env}

x-inkmill: &inkmill
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  environment:
    <<: *s3-keys
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_DEFAULT_REGION: us-east-1
    INKMILL_BROKER: redis://:${REDIS_PASSWORD:?run deploy/write-env}@redis:6379/0
  volumes:
    - /tmp
    # Under the host's own path, so that `inkmill review` and `export` find the scans from there too.
    - type: bind
      source: ${SCANS:?run deploy/write-env}
      target: ${SCANS:?run deploy/write-env}
      read_only: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  redis:
    image: redis:7.4-alpine
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?run deploy/write-env}
      - --save
      - ""
      - --maxmemory
      - 256mb
      - --maxmemory-policy
      - noeviction
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [weed]
    command:
      - server
      - -dir=/data
      # Only the S3 gateway asks for keys, so the rest stays inside the container.
      - -ip=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -volume.preStopSeconds=0
    environment: *s3-keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      retries: 12
    restart: unless-stopped

  bucket:
    <<: *inkmill
    entrypoint:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.resource("s3")
        if s3.Bucket("inkmill") not in s3.buckets.all():
            s3.create_bucket(Bucket="inkmill")
    depends_on:
      s3: {condition: service_healthy}

  worker:
    <<: *inkmill
    command: [worker, --device=cpu, --metrics-host=0.0.0.0, --metrics-port=9100]
    deploy:
      replicas: ${WORKERS:-2}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9100/healthz')"]
      start_period: 60s
    stop_grace_period: 5m
    restart: unless-stopped
    depends_on: &servers
      redis: {condition: service_started}
      bucket: {condition: service_completed_successfully}

  # docker compose run --rm --use-aliases driver PIPELINE SOURCE --out DEST
  driver:
    <<: *inkmill
    profiles: [job]
    entrypoint: [tini, --, inkmill, run, --metrics-host=0.0.0.0, --metrics-port=9100]
    command: [--help]
    depends_on: *servers

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/write-env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/inkmill.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["./grafana:/etc/grafana/provisioning:ro"]
    restart: unless-stopped

volumes:
  s3:
  prometheus:
