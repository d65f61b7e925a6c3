package objects

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/ruleobject"
	"yamtam.io/kindred/test/harness"
)

// BenchmarkHundredRuleObjects starts 100 Rules, each with an account, a parent and a child of its own. Run it with -benchtime=1x.
func BenchmarkHundredRuleObjects(b *testing.B) {
	const rules = 100
	for b.Loop() {
		e := suite.Private(b, harness.Options{NoExamples: true, NoControllers: true})
		home := e.NewNamespace()
		e.ApplyObjects(ruleobject.CRDs(builtin.Actions().Syntax())...)
		e.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: rules},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
			subjects: [{kind: Group, name: "system:serviceaccounts:%s"}]}`, home.Namespace))
		for i := range rules {
			name := fmt.Sprint("rule-", i)
			home.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + name + "}}")
			running{Env: e}.parent(name, name)
			e.Apply(copier(name, "${self.metadata.name}", "serviceAccountName: "+name))
		}

		began := time.Now()
		k := e.Start(harness.Operator{StateNamespace: home.Namespace, AllNamespaces: true, Probes: true, Metrics: true, Flags: []string{"--cluster-rules"}})
		for i := range rules {
			e.Wait("Rule", fmt.Sprint("rule-", i), isRunning(), hasParents(1, 0, 0))
		}
		b.ReportMetric(time.Since(began).Seconds(), "s-until-ready")

		k.Stop()
		began = time.Now()
		k.Start()
		k.WaitProbe("/readyz/rules", http.StatusOK, "ok")
		b.ReportMetric(time.Since(began).Seconds(), "s-to-restart")
		k.Settle()
		b.ReportMetric(k.Sample("process_resident_memory_bytes")/(1<<20), "MiB-RSS")
		b.ReportMetric(k.Sample("kindred_watches"), "watches")
	}
}
