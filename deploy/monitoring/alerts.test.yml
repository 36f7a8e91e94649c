# promtool test rules alerts.test.yml
# Each step names every alert that fires at that time, so it also shows that the others are quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one process of two stays down
    interval: 1m
    input_series:
      - &up { series: 'up{job="voicegate", instance="a"}', values: 1x120 }
      - { series: 'up{job="voicegate", instance="b"}', values: 1 0 0 1 0x10 }
    promql_expr_test:
      - { expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 3m, exp_samples: [] }
      - { expr: *firing, eval_time: 8m, exp_samples: [] }
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="VoicegateProcessDown"}', value: 1 }

  - name: the only process stops answering
    interval: 1m
    input_series:
      - { series: 'up{job="voicegate", instance="b"}', values: 1 1 0x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 3m, exp_samples: [] }
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="VoicegateAbsent"}', value: 1 }

  - name: nothing is discovered
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="VoicegateAbsent"}', value: 1 }

  - name: the store fails under calls
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_store_up', values: 1 1 0 0 0 1x20 }
      - { series: 'voicegate_decisions_total{reason="not_recorded"}', values: 0 0 0 1x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 2m, exp_samples: [] }
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - { labels: '{alertname="VoicegateStoreDown"}', value: 1 }
          - { labels: '{alertname="VoicegateDecisionsLost"}', value: 1 }
      - { expr: *firing, eval_time: 20m, exp_samples: [] }

  - name: a fault of ours counts, and a client's does not
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_call_errors_total{code="InvalidArgument"}', values: 0+5x10 }
      - { series: 'voicegate_call_errors_total{code="Internal"}', values: 0x5 1x5 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - { labels: '{alertname="VoicegateInternalErrors"}', value: 1 }

  - name: a burst of refusals passes, and a run of them does not
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_refusals_total{cause="capacity"}', values: 0 9x9 10+5x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 2m, exp_samples: [] }
      - { expr: *firing, eval_time: 4m, exp_samples: [] }
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - { labels: '{alertname="VoicegateRefusingCalls"}', value: 1 }

  - name: a verifier fills up
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_calls_active', values: 790x15 810x15 }
      - { series: 'voicegate_calls_limit', values: 1000x31 }
    promql_expr_test:
      - { expr: *firing, eval_time: 15m, exp_samples: [] }
      - expr: *firing
        eval_time: 27m
        exp_samples:
          - { labels: '{alertname="VoicegateNearCapacity"}', value: 1 }

  - name: late scores go from 0.5% to 5%
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_score_lag_seconds_bucket{instance="a", le="0.5"}', values: 0+995x20 20850+950x30 }
      - { series: 'voicegate_score_lag_seconds_bucket{instance="a", le="2.5"}', values: 0+1000x51 }
      - { series: 'voicegate_score_lag_seconds_bucket{instance="a", le="+Inf"}', values: 0+1000x51 }
    promql_expr_test:
      - { expr: *firing, eval_time: 20m, exp_samples: [] }
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="VoicegateScoresLate"}', value: 1 }

  - name: slow claims go from 0.5% to 5%
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_store_seconds_bucket{operation="claim", le="0.25"}', values: 0+995x20 20850+950x30 }
      - { series: 'voicegate_store_seconds_bucket{operation="claim", le="2.5"}', values: 0+1000x51 }
      - { series: 'voicegate_store_seconds_bucket{operation="claim", le="+Inf"}', values: 0+1000x51 }
    promql_expr_test:
      - { expr: *firing, eval_time: 20m, exp_samples: [] }
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="VoicegateStoreSlow"}', value: 1 }

  - name: both processes take one bundle, and one refuses the next
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_bundle_active{instance="a", version="1"}', values: 1 0x30 }
      - { series: 'voicegate_bundle_active{instance="a", version="2"}', values: _ 1x9 0x20 }
      - { series: 'voicegate_bundle_active{instance="a", version="3"}', values: _x11 1x20 }
      - { series: 'voicegate_bundle_active{instance="b", version="1"}', values: 1 1 0x30 }
      - { series: 'voicegate_bundle_active{instance="b", version="2"}', values: _ _ 1x30 }
      - { series: 'voicegate_bundle_loads_total{instance="b", result="refused"}', values: 0x10 1x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 17m
        exp_samples:
          - { labels: '{alertname="VoicegateBundleRefused"}', value: 1 }
          - { labels: '{alertname="VoicegateBundlesDiffer"}', value: 1 }

  - name: a renewal mends itself on one process, and fails later on another
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_certificate_loads_total{instance="a", result="refused"}', values: 0 1x30 }
      - { series: 'voicegate_certificate_loads_total{instance="a", result="loaded"}', values: 0 0 1x30 }
      - { series: 'voicegate_certificate_loads_total{instance="b", result="refused"}', values: 0x10 1x20 }
      - { series: 'voicegate_certificate_loads_total{instance="b", result="loaded"}', values: 0x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 17m
        exp_samples:
          - { labels: '{alertname="VoicegateCertificateRefused"}', value: 1 }

  - name: a job succeeds, and the next fails
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_jobs_total{result="succeeded"}', values: 0 1x10 }
      - { series: 'voicegate_jobs_total{result="failed"}', values: 0x5 1x5 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - { labels: '{alertname="VoicegateJobFailed"}', value: 1 }

  - name: retention is held, and then released
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_retention_held', values: 0 0 1 1 0x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="VoicegateRetentionHeld"}', value: 1 }
      - { expr: *firing, eval_time: 5m, exp_samples: [] }

  - name: thresholds rise, and fall again with an adapted bundle
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_threshold_rise_nats', values: 0x10 0.75x30 0x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [] }
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="VoicegateThresholdsRaised"}', value: 1 }
      - { expr: *firing, eval_time: 50m, exp_samples: [] }

  - name: accepts fall, whatever the callers who are not enrolled
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_decisions_total{reason="match"}', values: 0+9x50 451+1x60 }
      - { series: 'voicegate_decisions_total{reason="uncertain"}', values: 0+1x50 59+9x60 }
      - { series: 'voicegate_decisions_total{reason="not_enrolled"}', values: 0+20x111 }
    promql_expr_test:
      - { expr: *firing, eval_time: 50m, exp_samples: [] }
      - expr: *firing
        eval_time: 100m
        exp_samples:
          - { labels: '{alertname="VoicegateFewAccepts"}', value: 1 }

  - name: poor audio rises
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_decisions_total{reason="match"}', values: 0+9x50 455+5x60 }
      - { series: 'voicegate_decisions_total{reason="poor_audio"}', values: 0+1x50 55+5x60 }
    promql_expr_test:
      - { expr: *firing, eval_time: 50m, exp_samples: [] }
      - expr: *firing
        eval_time: 100m
        exp_samples:
          - { labels: '{alertname="VoicegatePoorAudio"}', value: 1 }

  - name: a few bad calls on a quiet night show nothing
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_decisions_total{reason="match"}', values: 0x60 }
      - { series: 'voicegate_decisions_total{reason="mismatch"}', values: 0+0.5x60 }
      - { series: 'voicegate_decisions_total{reason="poor_audio"}', values: 0+0.5x60 }
    promql_expr_test:
      - { expr: *firing, eval_time: 60m, exp_samples: [] }

  - name: locks and replays go from a trickle to a flood
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_lockouts_total', values: 0+0.1x60 7+1x20 }
      - { series: 'voicegate_decisions_total{reason="replay"}', values: 0+0.1x60 7+1x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 60m, exp_samples: [] }
      - expr: *firing
        eval_time: 75m
        exp_samples:
          - { labels: '{alertname="VoicegateManyLockouts"}', value: 1 }
          - { labels: '{alertname="VoicegateFraudSigns"}', value: 1 }

  - name: a client with a revoked key keeps trying
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_refusals_total{cause="access"}', values: 0+1x20 50+30x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 20m, exp_samples: [] }
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - { labels: '{alertname="VoicegateAccessRefused"}', value: 1 }

  - name: the webhook's receiver goes down
    interval: 1m
    input_series:
      - *up
      - { series: 'voicegate_webhook_lag_seconds', values: 0+60x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [] }
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="VoicegateWebhookBehind"}', value: 1 }
