// Package lifecycle takes each shipped rule through its whole lifecycle on a real control
// plane: create, become ready, repair, change in mid-flight, restart kindred,
// delete. A scenario makes its rule use every verb that it can need. It leaves how
// kindred is started, and as whom, to the caller.
//
//	for _, scenario := range lifecycle.All() {
//		t.Run(scenario.Name, func(t *testing.T) {
//			t.Parallel()
//			scenario.Run(suite.Env(t), (*harness.Env).Start)
//		})
//	}
//
// Different scenarios can share a plane at the same time. Those of tenant and node-labels see
// every Tenant and Node, so only one of each can run on a plane at once.
package lifecycle

import (
	"yamtam.io/kindred/test/harness"
)

// Scenario is the lifecycle of one parent of a shipped rule.
type Scenario struct {
	// Name is the rule's.
	Name string
	// Rules and CRDs are paths from the top of the checkout. The CRDs must be
	// installed, as they are on a plane with the examples.
	Rules string
	CRDs  []string
	// AllNamespaces says that the rule reaches beyond the test's namespace.
	AllNamespaces bool
	// Patches says that the rule's work is on objects that are not its children.
	Patches bool

	// tokenURLParam names the parameter, if any, that takes the address of the service's token endpoint.
	tokenURLParam string
	// runFlags are more --set flags, which only Run passes.
	runFlags []string
	// urlParam and namespaceParam name the parameters, if any, that take the
	// outside service's address and the test's namespace.
	urlParam, namespaceParam string
	// selectorParam names the parameter, if any, that takes a selector. It is set to the label whose key is the test's namespace.
	selectorParam string
	steps         func(*fixture)
}

// Starter starts kindred for a scenario. The Operator holds the rule, AllNamespaces
// and, in Flags, only --set flags. (*harness.Env).Start is the plain one; another
// may first add a User, a StateNamespace or more Flags.
type Starter func(*harness.Env, harness.Operator) *harness.Kindred

// All returns a scenario for each shipped rule.
func All() []Scenario {
	return []Scenario{
		custom("application", Scenario{steps: application, urlParam: "gatewayURL"}),
		custom("backup-policy", Scenario{steps: backupPolicy}),
		custom("blue-green", Scenario{steps: blueGreen}),
		custom("cat", Scenario{steps: cat}),
		custom("crd-resource", Scenario{steps: crdResource, urlParam: "notifyURL"}),
		custom("dashboard", Scenario{
			steps: dashboard, urlParam: "url", tokenURLParam: "tokenURL", namespaceParam: "secretNamespace",
			runFlags: []string{"--set=dashboard.checkEvery=200ms"},
		}),
		builtIn("janitor", Scenario{steps: janitor}),
		custom("migrate-then-deploy", Scenario{steps: migrateThenDeploy}),
		builtIn("node-labels", Scenario{steps: nodeLabels, AllNamespaces: true, Patches: true}),
		builtIn("pull-secret", Scenario{steps: pullSecret, namespaceParam: "sourceNamespace", selectorParam: "selector", AllNamespaces: true, Patches: true}),
		builtIn("reloader", Scenario{steps: reloader, Patches: true}),
		builtIn("secret-sync", Scenario{steps: secretSync, namespaceParam: "sourceNamespace", AllNamespaces: true}),
		builtIn("service-per-pod", Scenario{steps: servicePerPod}),
		custom("tenant", Scenario{steps: tenant, AllNamespaces: true}),
		custom("yamtam-agent", Scenario{steps: yamtamAgent}),
	}
}

func builtIn(name string, scenario Scenario) Scenario {
	scenario.Name = name
	scenario.Rules = "rules/" + name + ".yaml"
	return scenario
}

func custom(name string, scenario Scenario) Scenario {
	scenario.CRDs = []string{"examples/" + name + "/crd.yaml"}
	return builtIn(name, scenario)
}

// Flags returns the --set flags that the scenario needs in a namespace, with its
// outside service at a URL.
func (l Scenario) Flags(namespace, serviceURL string) []string {
	var flags []string
	if l.urlParam != "" {
		flags = append(flags, "--set="+l.Name+"."+l.urlParam+"="+serviceURL)
	}
	if l.tokenURLParam != "" && serviceURL != "" {
		flags = append(flags, "--set="+l.Name+"."+l.tokenURLParam+"="+serviceURL+tokenPath)
	}
	if l.namespaceParam != "" {
		flags = append(flags, "--set="+l.Name+"."+l.namespaceParam+"="+namespace)
	}
	if l.selectorParam != "" {
		flags = append(flags, "--set="+l.Name+"."+l.selectorParam+"="+namespace)
	}
	return flags
}

// Run runs the scenario in e's namespace, which must be empty. It returns kindred
// still running; Plane.Requests of its User has all that it sent.
func (l Scenario) Run(e *harness.Env, start Starter) *harness.Kindred {
	e.T.Helper()
	s := &fixture{Env: e, scenario: l, service: NewService(e.T)}
	s.kindred = start(e, harness.Operator{
		Rules:         []string{l.Rules},
		Flags:         append(l.Flags(e.Namespace, s.service.URL), l.runFlags...),
		AllNamespaces: l.AllNamespaces,
	})
	l.steps(s)
	return s.kindred
}
