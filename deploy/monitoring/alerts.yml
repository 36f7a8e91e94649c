# The scrape job must be named voicegate, and cover one deployment.
groups:
  - name: voicegate-service
    rules:
      - alert: VoicegateAbsent
        expr: absent(up{job="voicegate"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations: { summary: No Voicegate process answers. }

      - alert: VoicegateProcessDown
        expr: up{job="voicegate"} == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "A process does not answer, or its certificate is not trusted." }

      - alert: VoicegateStoreDown
        expr: voicegate_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "A process cannot use the store or its key, and refuses calls." }

      - alert: VoicegateDecisionsLost
        expr: sum(increase(voicegate_decisions_total{reason=~"not_recorded|store_unavailable"}[10m])) > 0
        labels: { severity: warning }
        annotations: { summary: Calls ended as inconclusive because the store failed. }

      - alert: VoicegateInternalErrors
        expr: increase(voicegate_call_errors_total{code=~"Internal|DataLoss"}[10m]) > 0
        labels: { severity: warning }
        annotations: { summary: Calls ended in a fault of the daemon's own. Its log has the cause. }

      - alert: VoicegateRefusingCalls
        expr: sum(rate(voicegate_refusals_total{cause="capacity"}[2m])) > 0
        for: 3m
        labels: { severity: critical }
        annotations: { summary: Requests are refused for lack of capacity. }

      - alert: VoicegateNearCapacity
        expr: voicegate_calls_active / voicegate_calls_limit > 0.8
        for: 10m
        labels: { severity: warning }
        annotations: { summary: A verifier is above 80% of its limit on calls. }

      - alert: VoicegateScoresLate
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(voicegate_score_lag_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations: { summary: More than 1% of a verifier's scores are half a second late. }

      - alert: VoicegateStoreSlow
        expr: histogram_quantile(0.99, sum by (operation, le) (rate(voicegate_store_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations: { summary: More than 1% of calls wait 250 ms for the store. }

  - name: voicegate-changes
    rules:
      - alert: VoicegateBundleRefused
        expr: increase(voicegate_bundle_loads_total{result="refused"}[1h]) > 0
        labels: { severity: warning }
        annotations: { summary: "A process could not load the active bundle, and keeps its old one." }

      - alert: VoicegateBundlesDiffer
        expr: count(count by (version) (voicegate_bundle_active == 1)) > 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: Processes use different bundles. }

      # A renewal writes two files, which do not match for a moment.
      - alert: VoicegateCertificateRefused
        expr: >-
          increase(voicegate_certificate_loads_total{result="refused"}[1h]) > 0
          unless ignoring (result) increase(voicegate_certificate_loads_total{result="loaded"}[1h]) > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "New TLS files were refused. The old ones serve until a restart, which will fail." }

      - alert: VoicegateJobFailed
        expr: increase(voicegate_jobs_total{result="failed"}[1h]) > 0
        labels: { severity: warning }
        annotations: { summary: A training job failed. }

      - alert: VoicegateRetentionHeld
        expr: max(voicegate_retention_held) > 0
        labels: { severity: warning }
        annotations: { summary: Expiry and retention wait for an operator. Check the trainer's clock and `voicegate retention show`. }

      - alert: VoicegateThresholdsRaised
        expr: max(voicegate_threshold_rise_nats) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Enrolled speakers passed as each other too often, so thresholds have risen. Run `jobs adapt`." }

  # These thresholds are starting points. Set them from a pilot's traffic.
  - name: voicegate-callers
    rules:
      - alert: VoicegateFewAccepts
        expr: >-
          sum(increase(voicegate_decisions_total{reason="match"}[30m]))
          / (sum(increase(voicegate_decisions_total{reason=~"match|mismatch|uncertain|different_line"}[30m])) >= 50) < 0.25
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Under 25% of scored calls are accepted. Suspect a new bundle, the audio path or an attack." }

      - alert: VoicegatePoorAudio
        expr: >-
          sum(increase(voicegate_decisions_total{reason=~"poor_audio|not_enough_speech"}[30m]))
          / (sum(increase(voicegate_decisions_total[30m])) >= 50) > 0.3
        for: 15m
        labels: { severity: warning }
        annotations: { summary: Over 30% of calls have poor audio or too little speech. Check the encoding and the channel. }

      - alert: VoicegateManyLockouts
        expr: sum(increase(voicegate_lockouts_total[1h])) > 10
        labels: { severity: warning }
        annotations: { summary: Many speakers are being locked. Someone may be trying voices on accounts. }

      - alert: VoicegateFraudSigns
        expr: sum(increase(voicegate_decisions_total{reason=~"replay|watchlist"}[1h])) > 10
        labels: { severity: warning }
        annotations: { summary: Many calls are recordings or match the watchlist. }

      - alert: VoicegateAccessRefused
        expr: sum(rate(voicegate_refusals_total{cause=~"access|tls"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: A client keeps failing authentication or the TLS handshake. }

      - alert: VoicegateWebhookBehind
        expr: max(voicegate_webhook_lag_seconds) > 600
        labels: { severity: warning }
        annotations: { summary: The webhook's receiver has not taken an event for ten minutes. The daemon's log says why. }
