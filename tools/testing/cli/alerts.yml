# SPDX-License-Identifier: GPL-2.0-or-later
# For promtool test rules. Each alert has a series that is to fire it, and one that is not.
rule_files:
  - ../../../packaging/prometheus/weft-alerts.yml
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="weft", instance="bad"}', values: 0x30 }
      - { series: 'up{job="weft", instance="good"}', values: 1x30 }
      - { series: 'up{job="other", instance="good"}', values: 0x30 }
      - { series: 'weft_io_errors_total{target="bad"}', values: 0+1x30 }
      - { series: 'weft_io_errors_total{target="good"}', values: 5x30 }
      - { series: 'weft_evictions_total{target="bad"}', values: 0+1x30 }
      - { series: 'weft_evictions_total{target="good"}', values: 5x30 }
      - { series: 'weft_recovering{target="bad"}', values: 1x30 }
      - { series: 'weft_recovering{target="good"}', values: 0x28 1 1 }
      - { series: 'weft_replicas{target="bad"}', values: 2x30 }
      - { series: 'weft_replicas{target="good"}', values: 2x30 }
      - { series: 'weft_replicas_in_sync{target="bad"}', values: 1x30 }
      - { series: 'weft_replicas_in_sync{target="good"}', values: 2x28 1 1 }
      - { series: 'weft_primary{target="bad"}', values: 1x30 }
      - { series: 'weft_primary{target="good"}', values: 1x30 }
      - { series: 'weft_target_size_bytes{target="bad"}', values: 1000x30 }
      - { series: 'weft_target_size_bytes{target="low"}', values: 1000x30 }
      - { series: 'weft_target_size_bytes{target="good"}', values: 1000x30 }
      - { series: 'weft_target_available_bytes{target="bad"}', values: 5x30 }
      - { series: 'weft_target_available_bytes{target="low"}', values: 50x30 }
      - { series: 'weft_target_available_bytes{target="good"}', values: 500x30 }
      - { series: 'weft_request_duration_seconds_bucket{target="bad", op="write", le="1.6384"}', values: 0x30 }
      - { series: 'weft_request_duration_seconds_bucket{target="bad", op="write", le="6.5536"}', values: 0+9x30 }
      - { series: 'weft_request_duration_seconds_bucket{target="bad", op="write", le="+Inf"}', values: 0+9x30 }
      - { series: 'weft_request_duration_seconds_bucket{target="good", op="write", le="1.6384"}', values: 0+9x30 }
      - { series: 'weft_request_duration_seconds_bucket{target="good", op="write", le="+Inf"}', values: 0+9x30 }
    promql_expr_test:
      - expr: count by (alertname, target, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="WeftServerDown", instance="bad"}', value: 1 }
          - { labels: '{alertname="WeftIOErrors", target="bad"}', value: 1 }
          - { labels: '{alertname="WeftEvictions", target="bad"}', value: 1 }
          - { labels: '{alertname="WeftLongRecovery", target="bad"}', value: 1 }
          - { labels: '{alertname="WeftDegraded", target="bad"}', value: 1 }
          - { labels: '{alertname="WeftTargetFull", target="bad"}', value: 1 }
          - { labels: '{alertname="WeftTargetNearlyFull", target="bad"}', value: 1 }
          - { labels: '{alertname="WeftTargetNearlyFull", target="low"}', value: 1 }
          - { labels: '{alertname="WeftSlowRequests", target="bad"}', value: 1 }
  - interval: 1m
    input_series:
      - { series: 'weft_build_info{fs="bad", instance="a", version="1"}', values: 1x1500 }
      - { series: 'weft_build_info{fs="bad", instance="b", version="2"}', values: 1x1500 }
      - { series: 'weft_build_info{fs="good", instance="c", version="1"}', values: 1x1500 }
      - { series: 'weft_build_info{fs="good", instance="d", version="1"}', values: 1x1500 }
    promql_expr_test:
      - expr: count by (alertname, fs) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - { labels: '{alertname="WeftMixedVersions", fs="bad"}', value: 1 }
