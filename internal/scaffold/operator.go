package scaffold

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
)

// DefaultGroup is the API group of a new kind, unless told otherwise.
const DefaultGroup = "example.com"

const operatorText = "# For completion in an editor, see `kindred schema --help`." + `
apiVersion: %[1]s
kind: Rule
metadata:
  name: %[2]s
spec:
  watch:
    apiVersion: %[3]s/v1
    kind: %[4]s
  # kindred makes the CRD from this, and installs it.
  schema:
    spec:
      image: string | required=true description="What to run"
      replicas: integer | default=1 minimum=0
    columns:
      Available: .status.available
  steps:
    # A first child, named after its parent. Put your own in its place.
    - id: deployment
      apply:
        apiVersion: apps/v1
        kind: Deployment
        spec:
          replicas: ${self.spec.replicas}
          selector:
            matchLabels:
              app: ${self.metadata.name}
          template:
            metadata:
              labels:
                app: ${self.metadata.name}
            spec:
              containers:
                - name: main
                  image: ${self.spec.image}
  status:
    available: ${deployment.?status.?availableReplicas.orValue(0)}
  conditions:
    - type: Ready # true once every step is ready
`

const operatorSampleText = `apiVersion: %s/v1
kind: %s
metadata:
  name: sample
spec:
  image: nginx:stable
  replicas: 2
`

const operatorTestText = TestComment + `
apiVersion: %s
kind: RuleTest
rules: rule.yaml
tests:
  - name: the sample gets its children
    parent: sample.yaml
    expect:
      children:
        Deployment/sample:
          spec:
            replicas: 2
            template:
              spec:
                containers:
                  - name: main
                    image: nginx:stable
    then:
      - delete: true
        expect:
          state: gone
          children: {}
`

// Operator returns rule.yaml, sample.yaml and test.yaml for a new kind, which the rule defines itself.
// The name is the rule's, as in web-site, or the kind's, as in WebSite.
func Operator(name, group string) ([]source.File, error) {
	ruleName := strings.ToLower(name)
	kind := Scalar(KindName(name))
	// The server also makes a name of the kind and "list".
	if len(validation.IsDNS1035Label(ruleName)) > 0 || len(validation.IsDNS1035Label(ruleName+"list")) > 0 {
		return nil, fmt.Errorf("%q cannot name a kind: use at most 59 letters, digits and -, starting with a letter, as in web-site", name)
	}
	if !strings.Contains(group, ".") || len(validation.IsDNS1123Subdomain(group)) > 0 {
		return nil, fmt.Errorf("%q cannot be an API group: use a domain name with a dot in it, as in web.example.com", group)
	}
	result := Result{
		Rule:   fmt.Appendf(nil, operatorText, rule.APIVersion, Scalar(ruleName), group, kind),
		Sample: fmt.Appendf(nil, operatorSampleText, group, kind),
		Test:   fmt.Appendf(nil, operatorTestText, rule.APIVersion),
	}
	return result.Files(), nil
}
