package webhook

import (
	"fmt"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/schema"
)

func TestScope(t *testing.T) {
	const name, spared = "kubernetes.io/metadata.name", " NotIn [kube-node-lease kube-system state]"
	for _, c := range []struct{ watch, covered, want string }{
		{`apiVersion: a.io/v1, resource: things`, "", "Fail"},
		{`apiVersion: a.io/v1, resource: things`, "a state", "Fail, " + name + " In [a state]"},
		{`apiVersion: a.io/v1, resource: things, namespaces: [b, c]`, "", "Fail, " + name + " In [b c]"},
		{`apiVersion: a.io/v1, resource: things, namespaces: [b, c]`, "a b", "Fail, " + name + " In [b]"},
		{`apiVersion: a.io/v1, resource: things, namespaces: [c]`, "a b", "none"},
		{`apiVersion: a.io/v1, resource: things, selector: 'a=1,b!=2,c,!d,e>3'`, "", "Fail, a In [1], b NotIn [2], c Exists [], d DoesNotExist []"},
		{`apiVersion: v1, kind: Pod`, "", "Fail, " + name + spared},
		{`apiVersion: v1, kind: Namespace`, "a", "Fail, " + name + spared},
		{`apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition`, "a", "Ignore"},
	} {
		r := load(t, "watch: {"+c.watch+"}", oneStep)
		kind, _ := watchedKind(r, &schema.Catalog{})
		got := "none"
		if entry := object.Object(site{stateNamespace: "state", namespaces: strings.Fields(c.covered)}.webhook(phases()[0], r, kind, nil)); entry != nil {
			got = entry.Text("failurePolicy")
			for _, e := range append(entry.Maps("namespaceSelector", "matchExpressions"), entry.Maps("objectSelector", "matchExpressions")...) {
				got += fmt.Sprintf(", %s %s %s", e["key"], e["operator"], e.Strings("values"))
			}
		}
		if got != c.want {
			t.Errorf("%s in %q: got %s, want %s", c.watch, c.covered, got, c.want)
		}
	}
}

func TestPermissions(t *testing.T) {
	const secret = "state/secrets[kindred-webhook-tls] "
	for hooks, want := range map[string]string{
		"retries: 1":                        "",
		"admission: {render: false}":        "",
		"admission: {defaults: {a: 1}}":     secret + "/mutatingwebhookconfigurations[kindred-state] ",
		"admission: {render: true}":         secret + "/validatingwebhookconfigurations[kindred-state] ",
		"conversions: [{from: v1, to: v2}]": secret + "/customresourcedefinitions[things.a.io] ",
	} {
		var got string
		for _, p := range Permissions([]*rule.Rule{load(t, watchThings, oneStep, hooks)}, &schema.Catalog{}, "state") {
			got += fmt.Sprintf("%s/%s%s ", p.Namespace, p.Resource, p.ResourceNames)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", hooks, got, want)
		}
	}
}
