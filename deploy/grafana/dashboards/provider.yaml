apiVersion: 1
providers:
  - name: inkmill
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
