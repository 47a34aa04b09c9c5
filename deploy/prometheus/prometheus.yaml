# Scrapes one manager. If it has replicas, give the one address in front of them, since each would
# give the leader's figures. docs/metrics.md shows how to make the two files that go beside this one.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: ferry
    scrape_interval: 15s
    scheme: https
    authorization: {credentials_file: token}
    tls_config: {ca_file: ca.crt}
    static_configs:
      - targets: ["localhost:7443"]
