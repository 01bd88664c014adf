global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

# Compose's DNS answers a service's name with the address of each of its containers.
scrape_configs:
  - job_name: inkmill
    dns_sd_configs:
      - {names: [worker, driver], type: A, port: 9100, refresh_interval: 10s}
