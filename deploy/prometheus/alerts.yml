groups:
  - name: inkmill
    rules:
      - alert: InkmillJobStalled
        expr: |
          time() - max by (job_id) (inkmill_job_last_commit_timestamp_seconds) > 600
          and min by (job_id) (inkmill_job_pages{status="pending"}) > 0
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_id }} has pages left and has committed none for 10 minutes.
          description: "`inkmill status DEST` names the cause, if the driver knows it."

      - alert: InkmillNoWorkers
        expr: |
          max by (stage) (inkmill_workers) == 0
          and max by (stage) (inkmill_queue_messages) > 0
        # Starting from zero may have to wait for a new node and an image.
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Work has waited 5 minutes for a worker that serves {{ $labels.stage }}.
          description: Look for pending or crashing workers, and at the autoscaler.

      # The driver's counts are used, since the workers' include repeats and vanish with their pods.
      - alert: InkmillPagesFailing
        expr: |
          (max by (job_id) (delta(inkmill_job_pages{status="failed"}[15m])) >= 20)
          / max by (job_id) (-delta(inkmill_job_pages{status="pending"}[15m]))
          > 0.05
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the latest pages of job {{ $labels.job_id }} have failed."
          description: "`inkmill status DEST --failed` lists them with their causes."

      - alert: InkmillWorkersFailing
        expr: sum by (cause) (rate(inkmill_failures_total{cause!="page"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Workers have had {{ $labels.cause }} failures for 15 minutes.
          description: Their logs name the fault. Processes that keep dying usually lack memory.
