# Prometheus rules for relays that are scraped as the job `lorelog`.
groups:
  - name: lorelog
    rules:
      - alert: RelayDown
        expr: up{job="lorelog"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The relay does not answer. Devices keep what they save until it is back.

      - alert: RelayDatabaseDown
        expr: lorelog_database_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The relay cannot use its database. Its log names the cause.

      - alert: RelayFailingRequests
        expr: rate(lorelog_requests_total{code="relay_unavailable"}[10m]) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Requests keep failing, as they do when the disk is full. See the relay's log.

      - alert: RelayRefusingConnections
        expr: rate(lorelog_refused_connections_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Connections are over a limit. Check `relay_quota` and `ulimit -n`.

      # For certificates that last under a month, choose a shorter time.
      - alert: RelayCertificateExpiring
        expr: lorelog_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The relay's certificate expires within 14 days.

      - alert: RelayAccountNearlyFull
        expr: lorelog_nearly_full_accounts > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: An account uses 90% of its quota or more. `lorelog relay accounts` shows which.

      - alert: RelayStillCatchingUp
        expr: lorelog_catch_up == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: The relay has taken nothing new for a day. Run `lorelog relay catch-up off`.
