# yaml-language-server: $schema=../docs/rule.schema.json
# Runs each Application as a Deployment behind a Service. A public one also gets
# an Ingress and a route in an API gateway.
apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata:
  name: application
spec:
  watch:
    apiVersion: example.com/v1
    resource: applications
  params:
    gatewayURL: "" # empty: no gateway
    ingressClass: "" # empty: the cluster's default
    # true meets the restricted Pod Security level. Images that start as root,
    # such as nginx, cannot run under it.
    restricted: false
  endpoints:
    gateway:
      url: ${params.gatewayURL}
  steps:
    - id: labels
      value:
        app.kubernetes.io/name: application
        # A name may be longer than a label allows.
        app.kubernetes.io/instance: ${dnsName(self.metadata.name)}

    - id: deployment
      apply:
        apiVersion: apps/v1
        kind: Deployment
        spec:
          # kubectl scale and autoscalers act on the Application, and end up here.
          replicas: ${self.spec.?replicas.orValue(1)}
          selector:
            matchLabels: ${labels}
          template:
            metadata:
              labels: ${labels}
            spec:
              securityContext:
                runAsNonRoot: ${params.restricted}
                seccompProfile:
                  type: RuntimeDefault
              containers:
                - name: app-container
                  image: ${self.spec.image}
                  env: ${self.spec.?environment}
                  ports:
                    - containerPort: ${self.spec.port}
                  readinessProbe:
                    tcpSocket:
                      port: ${self.spec.port}
                  resources:
                    requests: {cpu: 100m, memory: 128Mi}
                  securityContext:
                    allowPrivilegeEscalation: false
                    capabilities:
                      drop: >-
                        ${params.restricted ? ['ALL'] : ['NET_RAW']}

    - id: service
      apply:
        apiVersion: v1
        kind: Service
        metadata:
          # A Service's name must be a DNS label that starts with a letter.
          name: >-
            ${dnsName((self.metadata.name.matches('^[a-z]') ? '' : 'app-') + self.metadata.name)}
        spec:
          type: ClusterIP
          selector: ${labels}
          ports:
            - port: ${self.spec.port}
              targetPort: ${self.spec.port}

    - id: ingress
      when: ${self.spec.?exposePublic.orValue(false)}
      apply:
        apiVersion: networking.k8s.io/v1
        kind: Ingress
        spec:
          ingressClassName: ${optional.ofNonZeroValue(params.ingressClass)}
          rules:
            - host: ${self.spec.?host}
              http:
                paths:
                  - path: /
                    pathType: Prefix
                    backend:
                      service:
                        name: ${service.metadata.name}
                        port:
                          number: ${self.spec.port}

    - id: route
      when: ${params.gatewayURL != '' && self.spec.?exposePublic.orValue(false)}
      http:
        endpoint: gateway
        method: PUT
        path: /routes/${self.metadata.namespace}/${self.metadata.name}
        body:
          host: ${self.spec.?host}
          service: ${service.metadata.name}.${self.metadata.namespace}.svc
          port: ${self.spec.port}
        # Sent when the Application stops being public, or is deleted.
        undo:
          method: DELETE
          path: /routes/${self.metadata.namespace}/${self.metadata.name}

  status:
    observedReplicas: ${deployment.?status.?readyReplicas.orValue(0)}
    selector: ${labels.map(key, key + '=' + labels[key]).join(',')}
    observedGeneration: ${self.metadata.generation}
  conditions:
    # Enough Pods are serving, which also holds in the middle of a rollout.
    - type: Available
      status: >-
        ${deployment.?status.?conditions.orValue([]).exists(c, c.type == 'Available' && c.status == 'True')}
    # Every Pod runs the current spec.
    - type: DeploymentReady
      status: ${steps.deployment.ready}
      message: ${steps.deployment.message}
    - type: Ready
