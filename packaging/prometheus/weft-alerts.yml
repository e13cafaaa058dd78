# SPDX-License-Identifier: GPL-2.0-or-later
# Example rules for a scrape job that is called weft. See monitoring.rst.
groups:
  - name: weft
    rules:
      - alert: WeftServerDown
        expr: up{job="weft"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The weftd at {{ $labels.instance }} is down, or waits for the MGS. Run weftctl doctor."

      - alert: WeftIOErrors
        expr: increase(weft_io_errors_total[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.fs }} {{ $labels.target }} answers with EIO. See its log, and run weftctl scrub."

      - alert: WeftDegraded
        expr: weft_replicas_in_sync < weft_replicas and weft_primary == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.fs }} {{ $labels.target }} lacks a replica. Run weftctl status."

      - alert: WeftTargetFull
        expr: weft_target_available_bytes / weft_target_size_bytes < 0.01
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.fs }} {{ $labels.target }} is full."

      - alert: WeftTargetNearlyFull
        expr: weft_target_available_bytes / weft_target_size_bytes < 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.fs }} {{ $labels.target }} has less than a tenth of its disk left."

      # Other requests may wait for another client's lease, which is not the server's fault.
      - alert: WeftSlowRequests
        expr: >
          histogram_quantile(0.99, sum by (fs, target, le)
          (rate(weft_request_duration_seconds_bucket{op=~"read|write|log"}[5m]))) > 2
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.fs }} {{ $labels.target }} is slow. Run weftctl top, and look at its disk."

      - alert: WeftLongRecovery
        expr: weft_recovering == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.fs }} {{ $labels.target }} still waits for mounts. Run weftctl clients."

      - alert: WeftEvictions
        expr: increase(weft_evictions_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.fs }} {{ $labels.target }} has evicted a mount, which may have lost data."

      - alert: WeftMixedVersions
        expr: count by (fs) (count by (fs, version) (weft_build_info)) > 1
        for: 1d
        labels:
          severity: warning
        annotations:
          summary: "The servers of {{ $labels.fs }} run different versions."
