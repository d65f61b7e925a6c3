package addon_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// grant is one verb of a role. An empty namespace or name is all. The account is set if it is not kindred's own.
type grant struct{ namespace, group, resource, name, verb, account string }

func (g grant) String() string {
	return fmt.Sprintf("%s %s.%s (name %q, namespace %q)", g.verb, g.resource, g.group, g.name, g.namespace)
}

func grantsOf(role object.Object) (grants []grant) {
	for _, rule := range role.Maps("rules") {
		names := rule.Strings("resourceNames")
		if len(names) == 0 {
			names = []string{""}
		}
		for _, name := range names {
			for _, verb := range rule.Strings("verbs") {
				grants = append(grants, grant{role.Namespace(), rule.Strings("apiGroups")[0], rule.Strings("resources")[0], name, verb, ""})
			}
		}
	}
	return grants
}

func (in *installation) grants() (grants []grant) {
	for i, o := range in.objects {
		for _, g := range grantsOf(o) {
			// A role's binding follows it.
			if account := in.objects[i+1].Maps("subjects")[0].Text("name"); account != "kindred" {
				g.account = account
			}
			grants = append(grants, g)
		}
	}
	return grants
}

// allows reports whether a request depends on g. No two grants overlap, so without g it would be refused.
func (g grant) allows(r plane.Request) bool {
	// An apply that creates is authorized as a patch, and then as a create.
	verbs := []string{r.Verb}
	if r.Code == http.StatusCreated {
		verbs = append(verbs, "create")
	}
	// A streaming list is authorized as a watch. It stands for the list that a server without them is sent.
	if strings.Contains(r.URI, "sendInitialEvents=true") {
		verbs = append(verbs, "list")
	}
	return slices.Contains(verbs, g.verb) && g.group == r.Group && g.resource == path.Join(r.Resource, r.Subresource) &&
		(g.namespace == "" || g.namespace == r.Namespace) && (g.name == "" || g.name == r.Name)
}

// unused returns the grants that no request in the audit log has depended on.
func (in *installation) unused() []grant {
	in.T.Helper()
	requests := in.requests()
	return slices.DeleteFunc(in.grants(), func(g grant) bool { return slices.ContainsFunc(requests, g.allows) })
}

// lossyProxy stands between kindred and the server. It loses the first write to each
// resource, after which kindred must read the object, and notes the children applied.
type lossyProxy struct {
	mu      sync.Mutex
	lost    map[string]bool
	applied []object.Object
}

func (p *lossyProxy) wrap(server http.Handler) http.Handler {
	p.lost = map[string]bool{}
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && p.loses(r) {
			http.Error(out, "lost on the way", http.StatusBadGateway)
			return
		}
		server.ServeHTTP(out, r)
	})
}

func (p *lossyProxy) loses(r *http.Request) bool {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var o object.Object
	_ = json.Unmarshal(body, &o)
	p.mu.Lock()
	defer p.mu.Unlock()
	// A merge patch with no kind is for the parent.
	kind := o.Text("kind")
	switch {
	case strings.Contains(r.Header.Get("Content-Type"), "apply-patch"):
		p.applied = append(p.applied, o)
	case kind != "" && kind != "Secret":
		return false
	}
	first := !p.lost[kind]
	p.lost[kind] = true
	return first
}

func (p *lossyProxy) children() []object.Object {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.applied)
}

// isCheckedOnAdmission takes g away, and reports whether the server then refuses a child that it accepts with g.
// Such a check is no request, so the audit log does not show it.
func (in *installation) isCheckedOnAdmission(g grant, children []object.Object) bool {
	t := in.T
	t.Helper()
	client, err := plane.NewClient(in.Plane.Config(in.account))
	harness.Must(t, err)
	try := func(child object.Object) error {
		child = child.Clone()
		delete(child.Map("metadata"), "uid")
		delete(child.Map("metadata"), "resourceVersion")
		resource, err := client.Resource(plane.KindOf(child), child.Namespace())
		harness.Must(t, err)
		if g.verb == "delete" {
			// To change the owner references of an object takes the right to delete it.
			patch := `{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "a", "uid": "a"}]}}`
			_, err = resource.Patch(t.Context(), child.Name(), types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
			return err
		}
		_, err = resource.Create(t.Context(), &unstructured.Unstructured{Object: child}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	accepted := slices.DeleteFunc(slices.Clone(children), func(child object.Object) bool {
		err := try(child)
		return err != nil && !apierrors.IsAlreadyExists(err)
	})

	role := in.objects[slices.IndexFunc(in.objects, func(o object.Object) bool { return slices.Contains(grantsOf(o), g) })]
	var rules []any
	for _, kept := range slices.DeleteFunc(grantsOf(role), func(other grant) bool { return other == g }) {
		rule := map[string]any{"apiGroups": []any{kept.group}, "resources": []any{kept.resource}, "verbs": []any{kept.verb}}
		if kept.name != "" {
			rule["resourceNames"] = []any{kept.name}
		}
		rules = append(rules, rule)
	}
	less := role.Clone()
	less["rules"] = rules
	in.ApplyObjects(less)
	in.awaitGrant(g, false)
	refused := slices.ContainsFunc(accepted, func(child object.Object) bool { return apierrors.IsForbidden(try(child)) })
	in.ApplyObjects(role)
	in.awaitGrant(g, true)
	return refused
}
