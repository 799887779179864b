# Only the leader reports on Clusters, so a hand-over moves each series to another pod, with a gap or an overlap.
# "max by" folds the overlap, max_over_time bridges the gap, and "unless" ends an alert as soon as there is good news.
# The part with ALERTS keeps an alert firing while nothing can be told: the state is unknown, or no replica leads.
groups:
  - name: cnpg-unstick
    rules:
      - alert: CNPGStalledAndDown
        expr: |
          (
            max by (namespace, cluster) (max_over_time(cnpg_unstick_cluster_impact{impact="Down"}[5m]))
            and on (namespace, cluster) max_over_time(cnpg_unstick_cluster_state{state="Stalled"}[5m])
            or max by (namespace, cluster) (
              ALERTS{alertname="CNPGStalledAndDown",alertstate="firing"}
              and on (namespace, cluster) max_over_time(cnpg_unstick_cluster_state{state=~"Unknown|Stalled"}[5m])
              or ALERTS{alertname="CNPGStalledAndDown",alertstate="firing"}
              and on () max(min_over_time(cnpg_unstick_leader[5m])) == 0
            )
          )
          unless on (namespace, cluster) cnpg_unstick_cluster_impact{impact!="Down"}
          unless on (namespace, cluster) max_over_time(cnpg_unstick_cluster_never_up[5m])
          unless on (namespace, cluster) cnpg_unstick_cluster_state{state=~"Healthy|Progressing|Waiting"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            Cluster {{ $labels.namespace }}/{{ $labels.cluster }} takes no writes, and will not recover unaided
            {{- with printf "cnpg_unstick_cluster_state{state='Stalled',namespace='%s',cluster='%s'}"
              $labels.namespace $labels.cluster | query }}: {{ . | first | label "reason" }}{{ end }}
          description: Run cnpg-unstick explain -n {{ $labels.namespace }} {{ $labels.cluster }}
          runbook_url: docs/monitoring.md#cnpgstalledanddown

      - alert: CNPGOperatorUnavailable
        expr: |
          max by (namespace) (cnpg_unstick_operator_up) == 0
          or max by (namespace) (ALERTS{alertname="CNPGOperatorUnavailable",alertstate="firing"})
          and on () absent(cnpg_unstick_operator_up)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The CloudNativePG operator in {{ $labels.namespace }} is not running
          description: None of its Clusters can fail over. Delete no pod, since it would not come back.
          runbook_url: docs/monitoring.md#cnpgoperatorunavailable

      - alert: CNPGNodeLost
        expr: |
          count by (node) (
            max by (node, namespace, cluster) (max_over_time(cnpg_unstick_node_lost[5m]))
            unless on (namespace, cluster) cnpg_unstick_cluster_state{state=~"Healthy|Progressing|Waiting"}
          )
          or max by (node) (
            ALERTS{alertname="CNPGNodeLost",alertstate="firing"}
            and on () max(min_over_time(cnpg_unstick_leader[5m])) == 0
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            Node {{ $labels.node }} is lost, and holds up
            {{- range printf "max by (namespace, cluster) (cnpg_unstick_node_lost{node='%s'})" $labels.node
              | query }} {{ .Labels.namespace }}/{{ .Labels.cluster }}{{ end }}
          description: Bring the node back. Run cnpg-unstick status -A, and force no pod away.
          runbook_url: docs/monitoring.md#cnpgnodelost

      - alert: CNPGRolloutStalled
        expr: |
          (
            max by (namespace, cluster) (max_over_time(cnpg_unstick_cluster_state{state="Stalled"}[5m]))
            or max by (namespace, cluster) (
              ALERTS{alertname="CNPGRolloutStalled",alertstate="firing"}
              and on (namespace, cluster) max_over_time(cnpg_unstick_cluster_state{state="Unknown"}[5m])
              or ALERTS{alertname="CNPGRolloutStalled",alertstate="firing"}
              and on () max(min_over_time(cnpg_unstick_leader[5m])) == 0
            )
          )
          unless on (namespace, cluster) cnpg_unstick_cluster_state{state=~"Healthy|Progressing|Waiting"}
          unless on (namespace, cluster) max_over_time(cnpg_unstick_cluster_state{reason="NodeLost"}[5m])
        for: 15m
        labels:
          severity: warning
        annotations:
          # The reason is looked up, since as a label each change of it would restart the clock.
          summary: >-
            Cluster {{ $labels.namespace }}/{{ $labels.cluster }} has stalled
            {{- with printf "cnpg_unstick_cluster_state{state='Stalled',namespace='%s',cluster='%s'}"
              $labels.namespace $labels.cluster | query }}: {{ . | first | label "reason" }}{{ end }}
          description: Run cnpg-unstick explain -n {{ $labels.namespace }} {{ $labels.cluster }}
          runbook_url: docs/monitoring.md#cnpgrolloutstalled

      - alert: CNPGRepairFailed
        expr: |
          (
            max by (namespace, cluster) (max_over_time(cnpg_unstick_repair_state{reason="Failed"}[5m]))
            or max by (namespace, cluster) (
              ALERTS{alertname="CNPGRepairFailed",alertstate="firing"}
              and on (namespace, cluster) max_over_time(cnpg_unstick_cluster_state{state=~"Unknown|Stalled"}[5m])
              or ALERTS{alertname="CNPGRepairFailed",alertstate="firing"}
              and on () max(min_over_time(cnpg_unstick_leader[5m])) == 0
            )
          )
          unless on (namespace, cluster) cnpg_unstick_repair_state{reason!="Failed"}
          unless on (namespace, cluster) cnpg_unstick_cluster_state{state="Healthy"}
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The repair of Cluster {{ $labels.namespace }}/{{ $labels.cluster }} has failed
          description: Run cnpg-unstick explain -n {{ $labels.namespace }} {{ $labels.cluster }}
          runbook_url: docs/monitoring.md#cnpgrepairfailed

      - alert: CNPGSwitchoverOverdue
        expr: |
          (
            max by (namespace, cluster) (max_over_time(cnpg_unstick_switchover_due_timestamp_seconds[5m])) < time()
            or max by (namespace, cluster) (
              ALERTS{alertname="CNPGSwitchoverOverdue",alertstate="firing"}
              and on (namespace, cluster) max_over_time(cnpg_unstick_cluster_state{state="Unknown"}[5m])
              or ALERTS{alertname="CNPGSwitchoverOverdue",alertstate="firing"}
              and on () max(min_over_time(cnpg_unstick_leader[5m])) == 0
            )
          )
          unless on (namespace, cluster) cnpg_unstick_cluster_state{state=~"Healthy|Progressing"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The switchover of Cluster {{ $labels.namespace }}/{{ $labels.cluster }} was held past its window
          description: Run cnpg-unstick explain -n {{ $labels.namespace }} {{ $labels.cluster }}
          runbook_url: docs/monitoring.md#cnpgswitchoveroverdue

      - alert: CNPGAtRisk
        # The good news is a Cluster that is reported without the risk.
        expr: |
          max by (namespace, cluster, reason) (cnpg_unstick_finding{kind="risk"})
          or (
            max by (namespace, cluster, reason) (max_over_time(cnpg_unstick_finding{kind="risk"}[5m]))
            or max by (namespace, cluster, reason) (
              ALERTS{alertname="CNPGAtRisk",alertstate="firing"}
              and on (namespace, cluster) max_over_time(cnpg_unstick_cluster_state{state="Unknown"}[5m])
              or ALERTS{alertname="CNPGAtRisk",alertstate="firing"}
              and on () max(min_over_time(cnpg_unstick_leader[5m])) == 0
            )
          )
          unless on (namespace, cluster) cnpg_unstick_cluster_state{state!="Unknown"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Cluster {{ $labels.namespace }}/{{ $labels.cluster }} is at risk: {{ $labels.reason }}"
          description: Run cnpg-unstick explain -n {{ $labels.namespace }} {{ $labels.cluster }}
          runbook_url: docs/monitoring.md#cnpgatrisk

      - alert: CNPGRolloutWaiting
        expr: |
          (
            max by (namespace, cluster) (
              max_over_time(cnpg_unstick_cluster_state{state="Waiting",reason!="Hibernated"}[30m])
            )
            or max by (namespace, cluster) (
              ALERTS{alertname="CNPGRolloutWaiting",alertstate="firing"}
              and on (namespace, cluster) max_over_time(cnpg_unstick_cluster_state{state="Unknown"}[5m])
              or ALERTS{alertname="CNPGRolloutWaiting",alertstate="firing"}
              and on () max(min_over_time(cnpg_unstick_leader[5m])) == 0
            )
          )
          unless on (namespace, cluster) cnpg_unstick_cluster_state{state=~"Healthy|Progressing|Stalled"}
          unless on (namespace, cluster) cnpg_unstick_cluster_state{reason="Hibernated"}
          unless on (namespace, cluster) max_over_time(cnpg_unstick_switchover_due_timestamp_seconds[30m])
        for: 1d
        labels:
          severity: info
        annotations:
          summary: Cluster {{ $labels.namespace }}/{{ $labels.cluster }} has waited on its owner for a day
          description: Run cnpg-unstick explain -n {{ $labels.namespace }} {{ $labels.cluster }}
          runbook_url: docs/monitoring.md#cnpgrolloutwaiting

      - alert: CNPGRolloutUnknown
        expr: |
          max by (namespace, cluster) (max_over_time(cnpg_unstick_cluster_state{state="Unknown"}[5m]))
          unless on (namespace, cluster) cnpg_unstick_cluster_state{state!="Unknown"}
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: cnpg-unstick cannot tell the state of Cluster {{ $labels.namespace }}/{{ $labels.cluster }}
          description: Run cnpg-unstick explain -n {{ $labels.namespace }} {{ $labels.cluster }}
          runbook_url: docs/monitoring.md#cnpgrolloutunknown

      - alert: CNPGUnstickDown
        expr: absent(cnpg_unstick_leader == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No replica of cnpg-unstick is leading
          description: Stalls are neither reported nor repaired, and no new alert on a Cluster can fire.
          runbook_url: docs/monitoring.md#cnpgunstickdown

      - alert: CNPGUnstickBlind
        # Looks back, since the liveness probe restarts a blind replica and its age begins again at zero.
        expr: max by (resource) (max_over_time(cnpg_unstick_watch_age_seconds[5m])) > 150
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: cnpg-unstick's watch on {{ $labels.resource }} has gone silent
          description: What it reports may be out of date.
          runbook_url: docs/monitoring.md#cnpgunstickblind
