# yaml-language-server: $schema=../docs/rule.schema.json
# Runs one Pod for each of a Cat's lives, one at a time. The status is the
# memory: a life that is recorded there is never started again.
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata:
  name: cat
spec:
  watch:
    apiVersion: example.cats.io/v1alpha1
    resource: cats
  params:
    image: busybox:1.37
  steps:
    - id: life
      value: ${self.?status.?currentLife.orValue(0)}

    # Leaves room for the life's number within a Pod name's 253 characters.
    - id: prefix
      value: >-
        ${size(self.metadata.name) <= 242 ? self.metadata.name : dnsName(self.metadata.name)}-life

    - id: pod
      when: ${life > 0}
      get:
        apiVersion: v1
        kind: Pod
        name: ${prefix}-${life}

    # What is known of this life: from its Pod, or from the status once that is gone.
    - id: current
      value:
        over: ${!steps.pod.found || pod.?status.?phase.orValue('') == 'Succeeded'}
        failed: ${pod.?status.?phase.orValue('') == 'Failed' || self.?status.?phase.orValue('') == 'Error'}
        created: ${pod.?metadata.?creationTimestamp.or(self.?status.?lastCatPodCreatedTime)}
        finished: >-
          ${pod.?status.?containerStatuses[?0].?state.?terminated.?finishedAt
          .or(self.?status.?lastCatPodFinishedTime)}

    - id: phase
      value: >-
        ${current.failed ? 'Error'
        : current.over && life >= self.spec.totalLives ? 'Completed'
        : 'Running'}

    - id: nextLifeAt
      value: >-
        ${has(current.created) ? timestamp(current.created) + duration(self.spec.duration) : now}

    # If kindred stops before it has recorded this Pod, it finds it again by name.
    - id: nextPod
      when: ${phase == 'Running' && current.over && now >= nextLifeAt}
      createOnly: true
      accumulate: true # the Pods of past lives stay, with their logs
      apply:
        apiVersion: v1
        kind: Pod
        metadata:
          name: ${prefix}-${life + 1}
          labels:
            app.kubernetes.io/name: cat
            app.kubernetes.io/instance: ${dnsName(self.metadata.name)}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: cat
              image: ${params.image}
              command: [printf, '%s\n']
              args:
                # No shell sees this. The kubelet expands $(NAME), and reads $$ as a plain $.
                - ${self.spec.message.replace('$', '$$')}
              resources:
                requests: {cpu: 10m, memory: 16Mi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities:
                  drop: [ALL]

    # Has no value if the Pod could not be made, so the status then stays as it is.
    - id: born
      value: ${has(nextPod.metadata)}

  wakeAt: ${nextLifeAt}
  status:
    phase: ${phase}
    currentLife: >-
      ${born ? life + 1 : life}
    lastCatPodName: >-
      ${born ? nextPod.?metadata.?name : self.?status.?lastCatPodName}
    lastCatPodCreatedTime: >-
      ${born ? nextPod.?metadata.?creationTimestamp : current.?created}
    lastCatPodFinishedTime: ${current.?finished}
    message: &message >-
      ${outcome.failed ? outcome.message
      : phase == 'Error' ? 'The Pod of life ' + string(life) + ' failed'
      : phase == 'Completed' ? 'No lives left'
      : 'Life ' + string(born ? life + 1 : life) + ' of ' + string(self.spec.totalLives)}
    observedGeneration: ${self.metadata.generation}
  conditions:
    - type: Ready
      status: ${phase == 'Completed'}
      reason: ${phase}
      message: *message
