# yaml-language-server: $schema=../docs/rule.schema.json
# Runs an image's migration as a Job, once, and only then deploys that image.
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata:
  name: migrate-then-deploy
spec:
  watch:
    apiVersion: deploy.example.com/v1
    resource: migratedapps
  steps:
    - id: jobLabels
      value:
        app.kubernetes.io/name: migrated-app-migration
        app.kubernetes.io/instance: ${dnsName(self.metadata.name)}

    - id: appLabels
      value:
        app.kubernetes.io/name: migrated-app
        app.kubernetes.io/instance: ${dnsName(self.metadata.name)}

    - id: container
      value:
        image: ${self.spec.image}
        envFrom: >-
          ${self.spec.?secretName.optMap(name, [{'secretRef': {'name': name}}])}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
          seccompProfile:
            type: RuntimeDefault

    - id: jobs
      list:
        apiVersion: batch/v1
        kind: Job
        selector:
          matchLabels: ${jobLabels}

    # Kept in the status, which kindred writes before it removes a Job.
    - id: migratedImages
      value: >-
        ${(self.?status.?migratedImages.orValue([])
        + jobs.filter(job, job.?status.?succeeded.orValue(0) > 0)
        .map(job, job.metadata.annotations['deploy.example.com/image'])).distinct()}

    - id: migrated
      value: ${self.spec.image in migratedImages}

    # A Job cannot be edited, so a corrected command or Secret gets a new one.
    - id: jobName
      value: >-
        ${dnsName(self.metadata.name, 44)}-migrate-${hash([self.spec.image, self.spec.migrate, self.spec.?secretName.orValue('')])}

    # An earlier migration is left alone while its Pod runs and until its success
    # is counted. One that cannot start, say for a mistyped image, is replaced.
    - id: busy
      value: >-
        ${jobs.exists(job, job.metadata.name != jobName && (job.?status.?ready.orValue(0) > 0
        || job.?status.?uncountedTerminatedPods.?succeeded.hasValue()))}

    - id: migration
      when: ${!migrated || busy}
      waitFor: ${!busy}
      createOnly: true
      apply:
        apiVersion: batch/v1
        kind: Job
        metadata:
          name: ${jobName}
          labels: ${jobLabels}
          annotations:
            deploy.example.com/image: ${self.spec.image}
        spec:
          backoffLimit: 0 # a failed migration needs a look; delete the Job to run it again
          template:
            spec:
              restartPolicy: Never
              containers:
                - >-
                  ${merge(container, {'name': 'migrate', 'command': self.spec.migrate})}

    - id: deployment
      waitFor: ${migrated} # until then the Deployment stays exactly as it is
      apply:
        apiVersion: apps/v1
        kind: Deployment
        spec:
          replicas: ${self.spec.?replicas.orValue(1)}
          selector:
            matchLabels: ${appLabels}
          template:
            metadata:
              labels: ${appLabels}
            spec:
              containers:
                - >-
                  ${merge(container, {'name': 'app'})}

  status:
    phase: >-
      ${outcome.failed ? 'Failed' : !migrated || busy ? 'Migrating' : outcome.ready ? 'Running' : 'Deploying'}
    migratedImages: ${migratedImages}
    deployedImage: ${deployment.?spec.?template.?spec.?containers[?0].?image}
    observedGeneration: ${self.metadata.generation}
  conditions:
    - type: Ready
