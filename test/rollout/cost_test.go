package rollout

import (
	"testing"

	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

func TestAChangeThatAltersNoChildCostsNoWriteForEachParent(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 100, "maxDeletions: 0, maxUnavailable: 1")
	k := f.start()
	k.Settle()
	f.mark()
	f.logOf(k, rolledOut, func() { f.edit("  steps:\n", "  steps:\n    - {id: unused, value: 1}\n") })
	k.Settle()
	inNamespace := func(r plane.Request) bool { return r.Namespace == f.Namespace }
	harness.Must(t, count(f.writes().Where(inNamespace), 0))
	if all := append(f.writes(), k.Requests().Reads()...); len(all) > 15 {
		t.Errorf("the change took %d requests:%s", len(all), all)
	}
}

func TestARuleWithoutRolloutStoresNoRevision(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4, "", diskStep)
	k := f.start()
	f.edit("image: v1", "image: slow", "'large'", "'lagre'")
	f.waitOn("slow", 4)
	f.waitChildren("part=disk", 2)
	harness.Must(t, count(f.In(f.stateNamespace).Names("Secret", ""), 0))
	harness.Must(t, count(k.Requests().Writes().To("secrets"), 0))
}
