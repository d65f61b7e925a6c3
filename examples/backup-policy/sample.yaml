apiVersion: ops.io/v1
kind: BackupPolicy
metadata:
  name: postgres-nightly-backup
  namespace: database-prod
spec:
  schedule: "0 2 * * *"
  targetPVC: pg-data-pvc
  retentionDays: 14
  runAsUser: 999 # owns the files in the official postgres image
