apiVersion: v1
kind: Namespace
metadata:
  name: database-prod
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pg-data-pvc
  namespace: database-prod
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
# Defines the rclone remote "backup". Put in your own storage's settings.
apiVersion: v1
kind: Secret
metadata:
  name: backup-credentials
  namespace: database-prod
stringData:
  RCLONE_CONFIG_BACKUP_TYPE: s3
  RCLONE_CONFIG_BACKUP_PROVIDER: Other
  RCLONE_CONFIG_BACKUP_ENDPOINT: https://s3.example.com
  RCLONE_CONFIG_BACKUP_ACCESS_KEY_ID: replace-me
  RCLONE_CONFIG_BACKUP_SECRET_ACCESS_KEY: replace-me
