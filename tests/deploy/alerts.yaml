rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: Only a job with pages left can stall
    interval: 1m
    input_series:
      - {series: 'inkmill_job_last_commit_timestamp_seconds{job_id="stuck"}', values: 0+60x5 300x30}
      - {series: 'inkmill_job_pages{job_id="stuck", status="pending"}', values: 500x36}
      - {series: 'inkmill_job_last_commit_timestamp_seconds{job_id="moving"}', values: 0+60x36}
      - {series: 'inkmill_job_pages{job_id="moving", status="pending"}', values: 500-1x36}
      - {series: 'inkmill_job_last_commit_timestamp_seconds{job_id="done"}', values: 0x36}
      - {series: 'inkmill_job_pages{job_id="done", status="pending"}', values: 0x36}
    alert_rule_test:
      - {alertname: InkmillJobStalled, eval_time: 14m}
      - alertname: InkmillJobStalled
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job_id: stuck}
            exp_annotations:
              summary: Job stuck has pages left and has committed none for 10 minutes.
              description: "`inkmill status DEST` names the cause, if the driver knows it."

  - name: A pool may be empty while it starts, or while it has no work
    interval: 1m
    input_series:
      - {series: 'inkmill_workers{job_id="a", stage="detect"}', values: 0 0 0 0 2x10}
      - {series: 'inkmill_queue_messages{job_id="a", stage="detect", state="queued"}', values: 8x14}
      - {series: 'inkmill_workers{job_id="a", stage="classify"}', values: 0x14}
      - {series: 'inkmill_queue_messages{job_id="a", stage="classify", state="queued"}', values: 0x14}
      - {series: 'inkmill_workers{job_id="a", stage="recognize"}', values: 0x14}
      - {series: 'inkmill_queue_messages{job_id="a", stage="recognize", state="queued"}', values: 0x14}
      - {series: 'inkmill_queue_messages{job_id="a", stage="recognize", state="unacked"}', values: 1x14}
    alert_rule_test:
      - {alertname: InkmillNoWorkers, eval_time: 3m}
      - alertname: InkmillNoWorkers
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, stage: recognize}
            exp_annotations:
              summary: Work has waited 5 minutes for a worker that serves recognize.
              description: Look for pending or crashing workers, and at the autoscaler.

  - name: Failed pages count when they are many and a large share
    interval: 1m
    input_series:
      - {series: 'inkmill_job_pages{job_id="bad", status="failed"}', values: 0+10x20}
      - {series: 'inkmill_job_pages{job_id="bad", status="pending"}', values: 9000-100x20}
      - {series: 'inkmill_job_pages{job_id="large", status="failed"}', values: 0+10x20}
      - {series: 'inkmill_job_pages{job_id="large", status="pending"}', values: 90000-1000x20}
      - {series: 'inkmill_job_pages{job_id="small", status="failed"}', values: 0+1x20}
      - {series: 'inkmill_job_pages{job_id="small", status="pending"}', values: 90-2x20}
      - {series: 'inkmill_job_pages{job_id="resumed", status="failed"}', values: _x10 4000x10}
      - {series: 'inkmill_job_pages{job_id="resumed", status="pending"}', values: _x10 9000-100x10}
    alert_rule_test:
      - alertname: InkmillPagesFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job_id: bad}
            exp_annotations:
              summary: 10% of the latest pages of job bad have failed.
              description: "`inkmill status DEST --failed` lists them with their causes."

  - name: One dead process is no alert, but a lasting fault is
    interval: 1m
    input_series:
      - {series: 'inkmill_failures_total{stage="detect", cause="process"}', values: 0 0 1x28}
      - {series: 'inkmill_failures_total{stage="detect", cause="page"}', values: 0+5x30}
      - {series: 'inkmill_failures_total{stage="detect", cause="infrastructure"}', values: 0+5x30}
    alert_rule_test:
      - {alertname: InkmillWorkersFailing, eval_time: 10m}
      - alertname: InkmillWorkersFailing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, cause: infrastructure}
            exp_annotations:
              summary: Workers have had infrastructure failures for 15 minutes.
              description: Their logs name the fault. Processes that keep dying usually lack memory.
