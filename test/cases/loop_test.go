package cases

import (
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"yamtam.io/kindred/test/harness"
)

// overlap sees which writes to children are under way together.
type overlap struct {
	mu       sync.Mutex
	underWay map[string]int
	// most holds the largest number of writes at once, by method and resource.
	most  map[string]int
	mixed bool
}

func (o *overlap) wrap(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		resource := path.Base(path.Dir(r.URL.Path))
		if r.Method == http.MethodGet || !slices.Contains([]string{"configmaps", "serviceaccounts", "secrets"}, resource) {
			server.ServeHTTP(w, r)
			return
		}
		key := r.Method + " " + resource
		o.mu.Lock()
		o.underWay[key]++
		o.most[key] = max(o.most[key], o.underWay[key])
		o.mixed = o.mixed || (o.underWay["PATCH configmaps"] > 0 && o.underWay["PATCH serviceaccounts"] > 0)
		o.mu.Unlock()
		// This is a slow server, whose response follows the count.
		time.Sleep(50 * time.Millisecond)
		o.mu.Lock()
		o.underWay[key]--
		o.mu.Unlock()
		server.ServeHTTP(w, r)
	})
}

func TestALoopWritesSideBySideAndReportsInOrder(t *testing.T) {
	c := prepare(t)
	seen := &overlap{underWay: map[string]int{}, most: map[string]int{}}
	c.k = c.Start(harness.Operator{Proxy: seen.wrap, Text: rule(`
		steps:
		  - id: all
		    forEach: ${lists.range(self.spec.count)}
		    kinds: [{apiVersion: v1, kind: ServiceAccount}, {apiVersion: v1, kind: ConfigMap}]
		    apply:
		      apiVersion: v1
		      kind: "${item < 5 ? 'ServiceAccount' : 'ConfigMap'}"
		      metadata: {name: "n${100 + item}", labels: {text: "${self.spec.text}"}}
		  - {id: sweep, forEach: "${self.spec.?stale}", delete: {apiVersion: v1, kind: Secret, name: "${item}"}}
		status: {texts: "${all.filter(o, o.metadata.labels.text == self.spec.text).size()}"}`)})
	c.put("a", "{count: 45, text: one}", ready(), has("status: {texts: 45}"))

	c.Patch("ConfigMap", "n110", "metadata: {labels: {text: edited}}")
	c.Wait("ConfigMap", "n110", has("metadata: {labels: {text: one}}"))
	c.Delete("ConfigMap", "n120")
	c.Wait("ConfigMap", "n120")
	c.put("a", "{count: 45, text: two}")
	c.Wait("ConfigMap", "n144", has("metadata: {labels: {text: two}}"))
	c.put("a", "{count: 5, text: two}", has("status: {texts: 5}"))
	c.k.WaitLog("msg=deleted", "n144")
	c.WaitNames("ConfigMap", children)

	for verb, want := range map[string]int{"created": 45, "updated": 45, "repaired": 2, "deleted": 40} {
		var names []string
		for _, match := range regexp.MustCompile(`msg=`+verb+` .*/(n\d+)"`).FindAllStringSubmatch(c.k.Logs(), -1) {
			names = append(names, match[1])
		}
		if len(names) != want || !slices.IsSorted(names) {
			t.Errorf("the log has %s as %s; want %d, in order", strings.Join(names, " "), verb, want)
		}
	}

	stale := []string{"s1", "s2", "s3", "s4", "s5", "s6"}
	for _, name := range stale {
		c.Apply("{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}}")
	}
	c.put("a", "{count: 5, text: two, stale: [s1, "+strings.Join(stale, ", ")+"]}")
	for _, name := range stale {
		c.k.WaitLog("msg=deleted", "/"+name+`"`)
	}
	c.WaitNames("Secret", "")
	c.wantLines(`child="Secret `, len(stale))

	seen.mu.Lock()
	defer seen.mu.Unlock()
	for _, request := range []string{"PATCH configmaps", "DELETE configmaps", "DELETE secrets"} {
		if most := seen.most[request]; most < 2 || most > 16 {
			t.Errorf("%s: at most %d were under way together; want 2 to 16", request, most)
		}
	}
	if seen.mixed {
		t.Error("a ConfigMap was written before the ServiceAccounts had been")
	}
}
