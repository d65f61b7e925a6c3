apiVersion: batch/v1
kind: CronJob
metadata:
  name: postgres-nightly-backup
  namespace: database-prod
spec:
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 3
  jobTemplate:
    metadata:
      labels:
        app.kubernetes.io/component: backup
        app.kubernetes.io/instance: postgres-nightly-backup
        app.kubernetes.io/name: backup-policy
    spec:
      activeDeadlineSeconds: 43200
      backoffLimit: 2
      template:
        metadata:
          labels:
            app.kubernetes.io/component: backup
            app.kubernetes.io/instance: postgres-nightly-backup
            app.kubernetes.io/name: backup-policy
        spec:
          automountServiceAccountToken: false
          containers:
          - command:
            - sh
            - -c
            - |
              set -eu
              copy="$DESTINATION/$(date -u +%Y%m%dT%H%M%SZ)"
              rclone copy --links --create-empty-src-dirs --exclude '/lost+found/**' "$SOURCE" "$copy"
              rclone touch "$copy.complete"

              # Reached only after a good copy. A copy's age is in its name:
              # its files keep the times that they had in the claim.
              cutoff=$(date -u -d "@$(($(date +%s) - RETENTION_DAYS * 86400))" +%Y%m%d%H%M%S)
              entries=$(rclone lsf "$DESTINATION")
              echo "$entries" | grep -E '^[0-9]{8}T[0-9]{6}Z(/|\.complete)$' | while read -r entry; do
                [ "$(echo "$entry" | tr -cd 0-9)" -lt "$cutoff" ] || continue
                case "$entry" in
                  */) rclone purge --links "$DESTINATION/$entry" ;;
                  *) rclone deletefile "$DESTINATION/$entry" ;;
                esac
              done
            env:
            - name: SOURCE
              value: /source
            - name: DESTINATION
              value: backup:backups/database-prod/postgres-nightly-backup
            - name: RETENTION_DAYS
              value: "14"
            envFrom:
            - secretRef:
                name: backup-credentials
            image: rclone/rclone:1.70.3
            name: backup
            resources:
              requests:
                cpu: 100m
                memory: 128Mi
            securityContext:
              allowPrivilegeEscalation: false
              capabilities:
                drop:
                - ALL
            volumeMounts:
            - mountPath: /source
              name: source
              readOnly: true
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            seccompProfile:
              type: RuntimeDefault
          volumes:
          - name: source
            persistentVolumeClaim:
              claimName: pg-data-pvc
              readOnly: true
  schedule: 0 2 * * *
  successfulJobsHistoryLimit: 3
  suspend: false
---
apiVersion: ops.io/v1
kind: BackupPolicy
metadata:
  name: postgres-nightly-backup
  namespace: database-prod
spec:
  retentionDays: 14
  runAsUser: 999
  schedule: 0 2 * * *
  targetPVC: pg-data-pvc
status:
  conditions:
  - lastTransitionTime: "2030-01-01T00:00:00Z"
    message: ""
    observedGeneration: 1
    reason: Scheduled
    status: "True"
    type: Ready
  observedGeneration: 1
  phase: Pending
