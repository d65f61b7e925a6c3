package cases

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

const (
	ownSecret = `
		steps: [{id: own, get: {apiVersion: v1, kind: Secret, name: "${self.metadata.name}"}}]
		status: {v: "${own.data.v}"}`
	ownSecrets = `
		steps: [{id: own, list: {apiVersion: v1, kind: Secret, selector: "owner=${self.metadata.name}"}}]
		status: {v: "${own.map(s, s.data.v).join()}"}`
	// mayRunThings is what a rule of Things needs before it looks anything up.
	mayRunThings = `
- {apiGroups: [cases.test], resources: ["*"], verbs: ["*"]}
- {apiGroups: [""], resources: [configmaps, events], verbs: ["*"]}
`
)

func putSecret(e *harness.Env, name, value string) {
	e.T.Helper()
	e.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, labels: {owner: %[1]s}}, stringData: {v: %q}}", name, value))
}

// putOwners makes the Things p0 and so on, each with a Secret of its name.
func putOwners(e *harness.Env, n int) {
	e.T.Helper()
	for i := range n {
		name := fmt.Sprint("p", i)
		putSecret(e, name, name)
		e.Apply(fmt.Sprintf("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: %s}, spec: {a: b}}", name))
	}
}

func shows(value string) harness.Check {
	return has(fmt.Sprintf("status: {v: %q}", base64.StdEncoding.EncodeToString([]byte(value))))
}

func waitOwners(e *harness.Env, n int) {
	e.T.Helper()
	for i := range n {
		e.Wait("Thing", fmt.Sprint("p", i), ready(), shows(fmt.Sprint("p", i)))
	}
}

func (c *fixture) hasAtMostWatches(most float64) {
	c.T.Helper()
	if got := c.k.Sample("kindred_watches"); got <= 0 || got > most {
		c.T.Errorf("kindred has %v watches, want at most %v", got, most)
	}
}

func TestAnUnreadFieldOfAListWakesNobody(t *testing.T) {
	c := begin(t, `
		steps:
		  - {id: all, list: {apiVersion: v1, kind: ConfigMap}}
		  - {id: lit, value: "${all.filter(m, m.?data.lit.orValue('') == 'yes')}"}
		  - {id: each, forEach: "${lit}", value: "${item.data.size}"}
		status: {count: "${size(lit)}", sizes: "${each}"}`, "--log-level=debug")
	c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: one}, data: {lit: 'yes', size: s}}")
	c.put("a", "{}", ready(), has("status: {count: 1, sizes: [s]}"))
	c.wakes(map[string]bool{"a": false}, func() { c.Patch("ConfigMap", "one", "{metadata: {annotations: {a: b}}, data: {other: x}}") })
	c.Patch("ConfigMap", "one", "data: {size: m}")
	c.Wait("Thing", "a", has("status: {sizes: [m]}"))
}

func TestManyLookupsOfSecretsShareAWatch(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]string{"get": ownSecret, "list": ownSecrets} {
		t.Run(name, func(t *testing.T) {
			c := prepare(t)
			putOwners(c.Env, 24)
			putSecret(c.Env, "unrelated", "x")
			c.k = c.Start(harness.Operator{Text: rule(spec), Metrics: true, Flags: []string{"--log-level=debug"}})
			waitOwners(c.Env, 24)
			c.hasAtMostWatches(12)
			woken := map[string]bool{}
			for i := range 24 {
				woken[fmt.Sprint("p", i)] = i < 10
			}
			c.wakes(woken, func() {
				putSecret(c.Env, "unrelated", "y")
				c.Patch("Secret", "p20", "stringData: {unread: x}")
				// These are more than have a watch of their own.
				for i := range 10 {
					putSecret(c.Env, fmt.Sprint("p", i), "new")
					c.Wait("Thing", fmt.Sprint("p", i), shows("new"))
				}
			})
			if asked := c.k.Requests().Where(func(r plane.Request) bool { return r.Name == "unrelated" }); len(asked) > 0 {
				t.Errorf("kindred asked for:%s", asked)
			}
			// A pass finds what the last one has fetched.
			c.k.Mark()
			c.put("p0", "{a: c}", ready())
			c.k.Settle()
			if asked := c.k.Requests().To("secrets"); len(asked) > 0 {
				t.Errorf("kindred asked again for:%s", asked)
			}
		})
	}
}

func TestLookupsInManyNamespacesShareAWatch(t *testing.T) {
	c := prepare(t)
	var namespaces []*harness.Env
	for range 24 {
		e := c.NewNamespace()
		namespaces = append(namespaces, e)
		putSecret(e, "p0", "p0")
		e.Apply(fmt.Sprintf("{apiVersion: cases.test/v1, kind: Thing, metadata: {name: p0, labels: {test: %s}}, spec: {a: b}}", c.Namespace))
	}
	watch := "\n\t\twatch: {apiVersion: cases.test/v1, kind: Thing, selector: test=" + c.Namespace + "}"
	c.k = c.Start(harness.Operator{Text: rule(ownSecret + watch), Metrics: true, AllNamespaces: true})
	for _, e := range namespaces {
		waitOwners(e, 1)
		putSecret(e, "p0", e.Namespace)
	}
	for _, e := range namespaces {
		e.Wait("Thing", "p0", shows(e.Namespace))
	}
	c.hasAtMostWatches(20)
}

func TestRefusedLookupsShareOneBackOff(t *testing.T) {
	c := prepare(t)
	putOwners(c.Env, 30)
	// Roles that name each Secret allow no wider watch.
	const named = "- {apiGroups: [''], resources: [secrets], verbs: [list, watch], resourceNames: [p0, p1, p2, p3, p4, p5, p6, p7, p8, p9]}"
	user := c.User(mayRunThings + named)
	c.k = c.Start(harness.Operator{Text: rule(ownSecret), Metrics: true, User: user})
	waitOwners(c.Env, 10)
	for i := 10; i < 30; i++ {
		c.Wait("Thing", fmt.Sprint("p", i), harness.Condition("Ready", "False", "forbidden"))
	}
	c.k.Mark()
	c.Consistently("few refused lists", func() error {
		refused := c.k.Requests().To("secrets").Where(func(r plane.Request) bool { return r.Verb == "list" && r.Namespace == c.Namespace })
		if len(refused) > 15 {
			return fmt.Errorf("kindred sent:%s", refused)
		}
		return nil
	})
	// A grant in the middle of a try would look like one for the narrow watches alone.
	c.k.Mark()
	c.Eventually("the next try", func() error {
		if len(c.k.Requests().To("secrets").Forbidden()) == 0 {
			return errors.New("it has not come")
		}
		return nil
	})
	c.k.Settle()
	c.Grant(user, mayRunThings+"- {apiGroups: [''], resources: [secrets], verbs: [list, watch]}")
	waitOwners(c.Env, 30)
	c.hasAtMostWatches(20)
}

func TestAStreamingListThatHangsIsGivenUp(t *testing.T) {
	c := prepare(t)
	putOwners(c.Env, 1)
	var hasHung atomic.Bool
	hang := func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Get("sendInitialEvents") != "true" || !strings.HasSuffix(r.URL.Path, c.Namespace+"/secrets") {
				server.ServeHTTP(w, r)
				return
			}
			hasHung.Store(true)
			w.Header().Set("Content-Type", "application/json")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
	}
	c.k = c.Start(harness.Operator{Text: rule(ownSecret), Proxy: hang})
	waitOwners(c.Env, 1)
	if !hasHung.Load() {
		t.Error("kindred asked for no streaming list")
	}
}
