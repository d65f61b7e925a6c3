package cases

import (
	"fmt"
	"strings"
	"testing"

	"yamtam.io/kindred/test/harness"
)

func TestAPassStopsAtTheMemoryThatKindredHas(t *testing.T) {
	c := prepare(t)
	c.k = c.Start(harness.Operator{Env: []string{"GOMEMLIMIT=64MiB"}, Text: rule(`
		steps:
		  - {id: copies, forEach: "${lists.range(self.spec.count)}", value: "${self.spec.text + string(item)}"}
		  - {id: config, apply: {apiVersion: v1, kind: ConfigMap, data: {count: "${string(size(copies))}"}}}
	`)})
	megabytes := func(n int) string { return fmt.Sprintf("{count: %d, text: %s}", 10*n, strings.Repeat("x", 100_000)) }
	c.put("a", megabytes(10), ready())
	child := c.Get("ConfigMap", "a")

	// This is well within the limit that a pass has on any machine.
	c.put("a", megabytes(100), failed("do not fit in the 64 MiB that GOMEMLIMIT gives kindred"))
	c.Expect("ConfigMap", "a", harness.Unchanged(child))

	// What the failed pass has left behind is garbage, and must not count.
	c.put("b", megabytes(30), ready())
}
