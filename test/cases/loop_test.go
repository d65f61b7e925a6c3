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

// overlap sees which writes to ServiceAccounts and ConfigMaps are under way together.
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
		if r.Method == http.MethodGet || (resource != "configmaps" && resource != "serviceaccounts") {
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
		status: {texts: "${all.filter(o, o.metadata.labels.text == self.spec.text).size()}"}`)})
	c.put("a", "{count: 45, text: one}", ready(), has("status: {texts: 45}"))

	c.Patch("ConfigMap", "n110", "metadata: {labels: {text: edited}}")
	c.Delete("ConfigMap", "n120")
	c.Wait("ConfigMap", "n110", has("metadata: {labels: {text: one}}"))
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
	seen.mu.Lock()
	defer seen.mu.Unlock()
	for _, method := range []string{http.MethodPatch, http.MethodDelete} {
		if most := seen.most[method+" configmaps"]; most < 2 || most > 16 {
			t.Errorf("at most %d requests with %s were under way together; want 2 to 16", most, method)
		}
	}
	if seen.mixed {
		t.Error("a ConfigMap was written before the ServiceAccounts had been")
	}
}
