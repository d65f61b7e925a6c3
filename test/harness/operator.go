package harness

import (
	"cmp"
	"net/http"

	"yamtam.io/kindred/test/plane"
	"yamtam.io/kindred/test/proc"
)

// Operator says how to start kindred run.
type Operator struct {
	// Rules are files or folders. Text is one more rules file.
	Rules []string
	Text  string
	// Flags come last, so they win over the harness's own.
	Flags []string
	// AllNamespaces leaves out -n with the test's namespace. The process then
	// sees other tests' objects, so it needs a kind, a selector or a plane of its own.
	AllNamespaces bool
	// StateNamespace is by default a new one. Replicas and shards share one.
	StateNamespace string
	// Probes and Metrics turn those servers on, each on a port of its own.
	Probes, Metrics bool
	// Webhook tells the API server where to reach this process's webhooks.
	Webhook bool

	// Binary, Env, User and Proxy are as in Command.
	Binary string
	Env    []string
	User   plane.User
	Proxy  func(server http.Handler) http.Handler
}

// Start starts kindred run, and does not wait for it to be ready.
func (e *Env) Start(operator Operator) *Kindred {
	e.T.Helper()
	k := e.prepare(Command{Args: []string{"run"}, Binary: operator.Binary, Env: operator.Env, User: operator.User, Proxy: operator.Proxy})
	for _, path := range operator.Rules {
		k.Args = append(k.Args, "--rules="+e.Path(path))
	}
	if operator.Text != "" {
		k.RulesFile = e.File("rules.yaml", operator.Text)
		k.Args = append(k.Args, "--rules="+k.RulesFile)
	}
	if !operator.AllNamespaces {
		k.Args = append(k.Args, "-n", e.Namespace)
	}
	k.StateNamespace = operator.StateNamespace
	if k.StateNamespace == "" {
		k.StateNamespace = e.createNamespace("state-")
	}
	if operator.Probes {
		k.probes = e.FreeAddress()
	}
	if operator.Metrics {
		k.metrics = e.FreeAddress()
	}
	webhook := "127.0.0.1:0"
	if operator.Webhook {
		webhook = e.FreeAddress()
		k.Args = append(k.Args, "--webhook-url=https://"+webhook)
	}
	k.Args = append(k.Args,
		"--state-namespace="+k.StateNamespace,
		"--health-probe-bind-address="+cmp.Or(k.probes, "0"),
		"--metrics-bind-address="+cmp.Or(k.metrics, "0"),
		"--webhook-bind-address="+webhook,
	)
	k.Args = append(k.Args, operator.Flags...)
	k.Start()
	return k
}

// SetRules replaces the file that holds an Operator's Text. It does not dedent the text.
func (k *Kindred) SetRules(text string) {
	k.env.T.Helper()
	WriteFile(k.env.T, k.RulesFile, text)
}

// FreeAddress returns a loopback host:port that nothing listens on.
func (e *Env) FreeAddress() string {
	e.T.Helper()
	address, err := proc.FreeAddress()
	Must(e.T, err)
	return address
}
