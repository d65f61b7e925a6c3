apiVersion: kindred.yamtam.io/v1
kind: RuleTest
rules: ../../rules/backup-policy.yaml
crds: [crd.yaml]
tests:
  - name: the CronJob waits for the claim, and the phase follows the latest Job
    parent: sample.yaml
    expect:
      steps: {cronJob: waiting}
      children: {}
      status:
        phase: Pending
        conditions:
          - message: The claim pg-data-pvc is missing or being deleted
    then:
      - observed: [setup.yaml]
        expect:
          state: ready
          children:
            CronJob/postgres-nightly-backup:
              spec: {schedule: "0 2 * * *", suspend: false}
      - after: 2h
        observed:
          - apiVersion: batch/v1
            kind: Job
            metadata:
              name: nightly-1
              creationTimestamp: "2030-01-01T02:00:00Z"
              labels:
                app.kubernetes.io/name: backup-policy
                app.kubernetes.io/instance: postgres-nightly-backup
                app.kubernetes.io/component: backup
        expect:
          status: {phase: Running, lastBackupTime: null}
      - after: 10m
        ready: [Job/nightly-1]
        expect:
          status: {phase: Completed, lastBackupTime: "2030-01-01T02:10:00Z"}
      - remove: [Job/nightly-1]
        expect:
          status: {lastBackupTime: "2030-01-01T02:10:00Z"}

  - name: a schedule that is not one fails
    parent: sample.yaml
    edit:
      spec: {schedule: "61 * * * *"}
    observed: [setup.yaml]
    expect:
      steps: {validSchedule: failed}
      children: {}

  - name: deletion is held until the copies are cleaned up
    parent: sample.yaml
    observed: [setup.yaml]
    expect:
      finalizers: [ops.io/cleanup-backups]
    then:
      - delete: true
        expect:
          state: deleting
          children:
            Job/postgres-nightly-backup-cleanup: {}
      - ready: [Job/postgres-nightly-backup-cleanup]
        expect:
          state: gone
          children: {}
