package objects

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/internal/controller"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

const (
	mayRead       = `{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}`
	mayWrite      = `{apiGroups: [""], resources: [configmaps, configmaps/finalizers, events], verbs: [create, update, patch, delete]}`
	mayReadSecret = `{apiGroups: [""], resources: [secrets], verbs: [list, watch]}`
	mayKeepState  = `{apiGroups: [""], resources: [configmaps, secrets], verbs: ["*"]}`

	copyStep     = `{id: copy, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${self.metadata.name}-copy"}, data: "${self.data}"}}`
	announceStep = `{id: announce, event: {type: Normal, reason: Seen, message: "saw ${self.data.v}"}}`
	// tokenSteps copies the Secret token into a ConfigMap.
	tokenSteps = `{id: token, get: {apiVersion: v1, kind: Secret, name: token}},
		{id: show, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${self.metadata.name}-token"}, data: {token: "${token.data.token}"}}}`
)

// accountRule returns a rule over the ConfigMaps whose label for is selected. With a namespace, it is a NamespacedRule.
func accountRule(namespace, name, account, selected string, steps ...string) string {
	kind, metadata := rule.Kind, "name: "+name
	if namespace != "" {
		kind, metadata = rule.NamespacedKind, metadata+", namespace: "+namespace
	}
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {%s}\nspec:\n  serviceAccountName: %s\n"+
		"  watch: {apiVersion: v1, kind: ConfigMap, selector: for=%s}\n  steps: [%s]\n",
		rule.APIVersion, kind, metadata, account, selected, strings.Join(strings.Fields(strings.Join(steps, ", ")), " "))
}

func applyParentFor(e *harness.Env, selected, name, value string) object.Object {
	e.T.Helper()
	return e.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {for: %s}}, data: {v: %q}}`, name, selected, value))
}

func accountUser(e *harness.Env, name string) string {
	return "system:serviceaccount:" + e.Namespace + ":" + name
}

func mayActAs(names string) string {
	return `{apiGroups: [""], resources: [serviceaccounts], resourceNames: [` + names + `], verbs: [impersonate]}`
}

// setRole gives a user just these RBAC rules in a namespace.
func setRole(e *harness.Env, user string, rules ...string) {
	e.T.Helper()
	e.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %q}, rules: [%s]}`, user, strings.Join(rules, ", ")))
	e.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]q},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]q}, subjects: [{kind: User, name: %[1]q}]}`, user))
}

// waitHeldUp waits until /readyz/rules has a line about a rule with all the texts.
func waitHeldUp(e *harness.Env, k *harness.Kindred, title string, texts ...string) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("rule %s to say %q", title, texts), func() error {
		_, body := k.Probe("/readyz/rules")
		_, line, _ := strings.Cut(body, "rule "+title+" is held up: ")
		line, _, _ = strings.Cut(line, "\n")
		for _, text := range texts {
			if !strings.Contains(line, text) {
				return fmt.Errorf("the probe says %s", body)
			}
		}
		return nil
	})
}

// expectSenders fails unless kindred has kept to its state namespace, and each account to the namespace given for it.
func expectSenders(t *testing.T, k *harness.Kindred, namespaceOf map[string]string) {
	t.Helper()
	namespaceOf[""] = k.StateNamespace
	stray := k.Requests().Except("", "selfsubjectaccessreviews").Where(func(r plane.Request) bool {
		namespace, isKnown := namespaceOf[r.As]
		return !isKnown || r.Namespace != namespace
	})
	for _, r := range stray {
		t.Errorf("as %q: %s", r.As, r)
	}
}

func TestAccountSendsAllButStoredStateInEveryRevision(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	home := e.NewNamespace()
	first, second := accountUser(home, "first"), accountUser(home, "second")
	setRole(e, first, mayRead, mayWrite, mayReadSecret)
	setRole(e, second, mayRead, mayWrite, mayReadSecret)
	e.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: token}, data: {token: b25l}}`)
	user := e.User(`[]`)
	setRole(home, user.Name, mayKeepState, mayActAs("first, second"))
	parent := applyParentFor(e, "site", "a", "1")
	// This one lacks what the rule reads, which the workers' own recorder tells in an Event.
	broken := e.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: broken, labels: {for: site}}}`)
	k := e.Start(harness.Operator{
		Text: accountRule("", "site", "first", "site", copyStep, announceStep, tokenSteps), User: user,
		StateNamespace: home.Namespace, Flags: []string{"--max-deletions=0", "--reload-delay=50ms"},
	})
	e.Wait("ConfigMap", "a-token", harness.Has(`data: {token: b25l}`))
	e.WaitEvent(parent, "Seen", "saw 1")
	e.WaitEvent(broken, "Warning")
	e.Delete("ConfigMap", "broken")
	k.Settle()
	expectSenders(t, k, map[string]string{first: e.Namespace})

	// The change is held, so the first revision goes on. It must do so as the new account.
	extra := `{id: extra, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}}`
	k.SetRules(accountRule("", "site", "second", "site", extra, announceStep, tokenSteps))
	k.WaitLog("the change is held")
	k.Settle()
	expectSenders(t, k, map[string]string{first: e.Namespace, second: e.Namespace})
	plans := k.Requests().To("configmaps").Where(func(r plane.Request) bool { return r.DryRun })
	if len(plans) == 0 || len(plans.Where(func(r plane.Request) bool { return r.As != second })) > 0 {
		t.Errorf("the dry runs were not all sent as the new account:%s", plans)
	}
	if denied := k.Requests().Forbidden(); len(denied) > 0 {
		t.Errorf("denied:%s", denied)
	}
	k.Mark()
	applyParentFor(e, "site", "a", "2")
	e.Wait("ConfigMap", "a-copy", harness.Has(`data: {v: "2"}`))
	e.WaitEvent(parent, "Seen", "saw 2")
	expectSenders(t, k, map[string]string{second: e.Namespace})
}

func TestMissingPermissionIsNamedAndHealsOnceGranted(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	user := e.User(`[` + mayKeepState + `]`)
	account, name := accountUser(e, "team"), e.Namespace+"/site"
	setRole(e, user.Name, mayActAs("other"))
	setRole(e, accountUser(e, "other"), mayRead, mayWrite)
	// The proxy stands in for the passing of a minute.
	var longest atomic.Int64
	shorten := func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if query := r.URL.Query(); query.Has("watch") && r.Header.Get("Impersonate-User") == account {
				if seconds, _ := strconv.ParseInt(query.Get("timeoutSeconds"), 10, 64); seconds == 0 || seconds > 60 {
					longest.Store(seconds + 1)
				}
				query.Set("timeoutSeconds", "2")
				r.URL.RawQuery = query.Encode()
			}
			server.ServeHTTP(w, r)
		})
	}
	k := e.Start(harness.Operator{
		Text: accountRule(e.Namespace, "site", "team", "site", copyStep) + accountRule(e.Namespace, "other", "other", "other", copyStep),
		User: user, Probes: true, Proxy: shorten,
	})
	applyParentFor(e, "site", "a", "1")
	applyParentFor(e, "other", "b", "1")
	waitHeldUp(e, k, name, "grant kindred the verb impersonate on the ServiceAccount "+e.Namespace+"/team")
	e.Wait("ConfigMap", "b-copy")

	setRole(e, user.Name, mayActAs("other, team"))
	waitHeldUp(e, k, name, account, `cannot list resource "configmaps"`, "check that the ServiceAccount "+e.Namespace+"/team exists")
	setRole(e, account, mayRead)
	waitHeldUp(e, k, name, account, `cannot patch resource "configmaps"`)
	setRole(e, account, mayRead, mayWrite)
	e.Wait("ConfigMap", "a-copy")
	k.WaitReady()
	if denied := k.Requests().Forbidden(); len(denied) > 100 {
		t.Errorf("%d requests were denied, so kindred does not back off", len(denied))
	}

	setRole(e, account, mayWrite)
	waitHeldUp(e, k, name, account, `resource "configmaps"`)
	applyParentFor(e, "site", "a", "2")
	applyParentFor(e, "other", "b", "2")
	e.Wait("ConfigMap", "b-copy", harness.Has(`data: {v: "2"}`))
	e.Expect("ConfigMap", "a-copy", harness.Has(`data: {v: "1"}`))
	setRole(e, account, mayRead, mayWrite)
	e.Wait("ConfigMap", "a-copy", harness.Has(`data: {v: "2"}`))
	if longest.Load() != 0 {
		t.Errorf("a watch asked for a timeout of %d s", longest.Load()-1)
	}
}

func TestTeamReachesNothingBeyondItsAccountAndNamespace(t *testing.T) {
	t.Parallel()
	a := suite.Env(t)
	b, home := a.NewNamespace(), a.NewNamespace()
	teamA, teamB, wide, platform := accountUser(a, "team"), accountUser(b, "team"), accountUser(b, "wide"), accountUser(home, "team")
	// Team A may not read the Secret that the platform's rule has cached, with the very same watch.
	setRole(a, teamA, mayRead, mayWrite)
	setRole(a, platform, mayRead, mayWrite, mayReadSecret)
	setRole(b, platform, mayRead)
	setRole(b, teamB, mayRead, mayWrite, mayReadSecret)
	// This account has been given too much, and its rule must stay at home all the same.
	for _, e := range []*harness.Env{a, b, home} {
		setRole(e, wide, mayKeepState, mayWrite)
	}
	a.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: token}, data: {token: c2VjcmV0LWE=}}`)
	b.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: token}, data: {token: c2VjcmV0LWI=}}`)
	parentA, parentB := applyParentFor(a, "site", "x", "in-a"), applyParentFor(b, "site", "x", "in-b")
	applyParentFor(a, "platform", "p", "1")
	prying := applyParentFor(b, "pry", "pry", a.Namespace)
	applyParentFor(a, "pry", "bait", a.Namespace)
	teamRules := accountRule(a.Namespace, "site", "team", "site", copyStep, announceStep, tokenSteps) +
		accountRule(b.Namespace, "site", "team", "site", copyStep, announceStep, tokenSteps) +
		accountRule(b.Namespace, "pry", "wide", "pry", copyStep,
			`{id: far, get: {apiVersion: v1, kind: Secret, name: token, namespace: "${self.data.v}"}}`,
			`{id: plant, apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: planted, namespace: "${self.data.v}"}}}`)
	classes := strings.Replace(accountRule(b.Namespace, "classes", "wide", "none", announceStep), "apiVersion: v1, kind: ConfigMap", "apiVersion: example.com/v1, kind: TeamClass", 1)
	a.Apply(`
		apiVersion: apiextensions.k8s.io/v1
		kind: CustomResourceDefinition
		metadata: {name: teamclasses.example.com}
		spec:
		  group: example.com
		  scope: Cluster
		  names: {kind: TeamClass, plural: teamclasses}
		  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
	`)
	k := a.Start(harness.Operator{
		Text: teamRules + classes + accountRule("", "site", "team", "platform", announceStep, tokenSteps) +
			accountRule(home.Namespace, "inside", "team", "site", copyStep),
		StateNamespace: home.Namespace, Probes: true, Flags: []string{"-n", b.Namespace},
	})

	a.Wait("ConfigMap", "p-token", harness.Has(`data: {token: c2VjcmV0LWE=}`))
	b.Wait("ConfigMap", "x-token", harness.Has(`data: {token: c2VjcmV0LWI=}`))
	a.Wait("ConfigMap", "x-copy", harness.Has(`data: {v: in-a}`))
	b.Wait("ConfigMap", "x-copy", harness.Has(`data: {v: in-b}`))
	a.WaitEvent(parentA, "saw in-a")
	b.WaitEvent(parentB, "saw in-b")
	waitHeldUp(a, k, a.Namespace+"/site", teamA, `resource "secrets"`)
	waitHeldUp(a, k, b.Namespace+"/classes", "cluster-scoped")
	waitHeldUp(a, k, home.Namespace+"/inside", "state namespace")
	b.WaitEvent(prying, "Warning", "far")
	b.WaitEvent(prying, "Warning", "plant")

	// The marks of a child are made to name a parent in the other namespace.
	child := b.Wait("ConfigMap", "pry-copy")
	elsewhere := strings.NewReplacer(b.Namespace, a.Namespace, "pry", "bait").Replace(child.Text("metadata", "annotations", object.AnnotationParent))
	b.Patch("ConfigMap", "pry-copy", fmt.Sprintf(`metadata: {annotations: {%s: %q}}`, object.AnnotationParent, elsewhere))
	b.Wait("ConfigMap", "pry-copy", harness.Has(fmt.Sprintf(`metadata: {annotations: {%s: %q}}`, object.AnnotationParent, child.Text("metadata", "annotations", object.AnnotationParent))))

	for _, name := range []string{"x-token", "bait-copy", "planted"} {
		if a.Find("ConfigMap", name) != nil {
			t.Errorf("the ConfigMap %s was made", name)
		}
	}
	for _, name := range []string{"site", rule.StoredName(a.Namespace, "site"), rule.StoredName(b.Namespace, "site")} {
		home.Eventually("the record of "+name, func() error {
			if records := home.Names("Secret", state.LabelRecordOf+"="+name); len(records) != 1 {
				return fmt.Errorf("there are %q", records)
			}
			return nil
		})
	}
	_, probe := k.Probe("/readyz/rules")
	told := probe + strings.Join(append(a.Events(parentA), b.Events(prying)...), "\n")
	if strings.Contains(told, "c2VjcmV0") || strings.Contains(told, "secret-") {
		t.Errorf("a message quotes a Secret:\n%s", told)
	}
	allowed := map[string][]string{"": {home.Namespace}, teamA: {a.Namespace}, teamB: {b.Namespace}, wide: {b.Namespace}, platform: {a.Namespace, b.Namespace}}
	for _, r := range k.Requests().To("configmaps", "secrets", "events", "teamclasses") {
		if !slices.Contains(allowed[r.As], r.Namespace) {
			t.Errorf("as %q: %s", r.As, r)
		}
	}

	// A preview runs as its caller, here an administrator, and is kept to the namespace too.
	file := a.File("pry.yaml", accountRule(b.Namespace, "fresh", "wide", "pry", strings.ReplaceAll(copyStep, "-copy", "-fresh")))
	preview := a.Kindred("diff", "--rules", file, "--state-namespace", home.Namespace)
	strays := preview.Requests.Except("").Where(func(r plane.Request) bool {
		return r.As != "" || (r.Namespace != b.Namespace && r.Namespace != home.Namespace)
	})
	if !strings.Contains(preview.Stdout, "pry-fresh") || strings.Contains(preview.Stdout, "bait") || len(strays) > 0 {
		t.Errorf("%s\nStray requests:%s", preview, strays)
	}
}

func TestNamespaceAtItsLimitsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	slow := suite.Env(t)
	greedy := slow.NewNamespace()
	setRole(slow, accountUser(slow, "team"), mayRead, mayWrite)
	setRole(greedy, accountUser(greedy, "team"), mayRead, mayWrite, mayReadSecret)
	setRole(greedy, accountUser(greedy, "late"), mayRead, mayWrite)
	// The server is slow to take one team's children, for as long as the test likes.
	var held atomic.Int64
	open := make(chan struct{})
	release := sync.OnceFunc(func() { close(open) })
	defer release()
	hold := func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, slow.Namespace) {
				held.Add(1)
				<-open
			}
			server.ServeHTTP(w, r)
		})
	}
	for n := range 5 {
		applyParentFor(slow, "one", fmt.Sprint("one-", n), "1")
		applyParentFor(slow, "two", fmt.Sprint("two-", n), "1")
	}
	// Each name that a rule spells out has a watch of its own.
	var steps []string
	for n := range controller.MaxNamespaceWatches {
		steps = append(steps, fmt.Sprintf("{id: s%d, get: {apiVersion: v1, kind: Secret, name: s%[1]d}}", n))
	}
	hoard := accountRule(greedy.Namespace, "hoard", "team", "hoard", steps...)
	slowRules := accountRule(slow.Namespace, "one", "team", "one", copyStep) + accountRule(slow.Namespace, "two", "team", "two", copyStep)
	k := slow.Start(harness.Operator{
		Text: slowRules + hoard, Probes: true, Metrics: true, Proxy: hold, Flags: []string{"-n", greedy.Namespace, "--workers=8", "--reload-delay=50ms"},
	})
	slow.Eventually("the namespace to use its workers", func() error {
		if held.Load() < 2 {
			return fmt.Errorf("it uses %d", held.Load())
		}
		return nil
	})
	applyParentFor(greedy, "hoard", "hoard", "1")
	limit := fmt.Sprintf("the rules of namespace %s may have %d", greedy.Namespace, controller.MaxNamespaceWatches)
	waitHeldUp(slow, k, greedy.Namespace+"/hoard", "cannot watch secrets", limit)
	if want := fmt.Sprintf("kindred_watches %d\n", controller.MaxNamespaceWatches+4); !strings.Contains(k.Metrics(), want) {
		t.Errorf("the metrics lack %s", want)
	}

	// Another account of the namespace has no room either, until the first rule goes.
	late := accountRule(greedy.Namespace, "late", "late", "late", copyStep)
	applyParentFor(greedy, "late", "a", "1")
	k.SetRules(slowRules + hoard + late)
	waitHeldUp(slow, k, greedy.Namespace+"/late", limit)
	k.SetRules(slowRules + late)
	greedy.Wait("ConfigMap", "a-copy")

	if held.Load() != 2 {
		t.Errorf("the namespace has had %d of 8 workers, want 2", held.Load())
	}

	// The team changes its rules while their passes are stuck, which must not hold up the next rule's change.
	changed := strings.ReplaceAll(slowRules+late, "-copy", "-twin")
	k.SetRules(changed)
	greedy.Wait("ConfigMap", "a-twin")
	release()
	for n := range 5 {
		slow.Wait("ConfigMap", fmt.Sprint("one-", n, "-twin"))
		slow.Wait("ConfigMap", fmt.Sprint("two-", n, "-twin"))
	}
}

func TestPassThatWouldTakeMinutesEndsWithItsRuleAndRemovesNothing(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	setRole(e, accountUser(e, "team"), mayRead, mayWrite)
	costly := accountRule(e.Namespace, "costly", "team", "costly", announceStep,
		`{id: spin, forEach: "${lists.range(int(self.data.v))}", value: "${lists.range(50000 + item).map(n, n + item).size()}"}`, copyStep)
	k := e.Start(harness.Operator{Text: costly, Flags: []string{"--reload-delay=50ms"}})
	applyParentFor(e, "costly", "a", "1")
	child := e.Wait("ConfigMap", "a-copy")
	e.WaitEvent(applyParentFor(e, "costly", "a", "10000"), "saw 10000")
	applyParentFor(e, "next", "b", "1")
	k.SetRules(accountRule(e.Namespace, "next", "team", "next", copyStep))
	e.Wait("ConfigMap", "b-copy")
	e.Expect("ConfigMap", "a-copy", harness.Unchanged(child))
}
