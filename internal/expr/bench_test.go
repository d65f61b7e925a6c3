package expr_test

import (
	"fmt"
	"testing"

	"yamtam.io/kindred/internal/expr"
)

const labelsTemplate = `
app.kubernetes.io/name: application
app.kubernetes.io/instance: ${dnsName(self.metadata.name)}
`

const deploymentTemplate = `
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${self.metadata.name}
spec:
  replicas: ${self.spec.?replicas.orValue(1)}
  selector:
    matchLabels: ${labels}
  template:
    metadata:
      labels: ${labels}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: app
          image: registry.example.com/${self.metadata.name}:${self.spec.ratio}
          args: ${self.spec.?tags}
          env:
            - name: TAGS
              value: ${self.spec.tags.join(',')}
          ports:
            - containerPort: ${self.spec.port}
          resources:
            requests:
              cpu: "${self.spec.enabled ? '1' : '100m'}"
              memory: 128Mi
`

func BenchmarkRenderDeployment(b *testing.B) {
	labels := compile(b, testEnv(), decode(b, labelsTemplate))
	deployment := compile(b, testEnv().With("labels"), decode(b, deploymentTemplate))
	vars := testVars(b)
	b.ReportAllocs()
	for b.Loop() {
		v, err := labels.Value(vars)
		if err != nil {
			b.Fatal(err)
		}
		vars["labels"] = expr.Rooted(v, "labels")
		if _, err := deployment.JSON(vars); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCompileDeployment(b *testing.B) {
	env, manifest := testEnv().With("labels"), decode(b, deploymentTemplate)
	b.ReportAllocs()
	for b.Loop() {
		compile(b, env, manifest)
	}
}

func BenchmarkComprehension(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			template := compile(b, testEnv(), fmt.Sprintf("${lists.range(%d).map(i, {'name': 'n' + string(i)}).filter(m, m.name != '')}", n))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := template.JSON(nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
