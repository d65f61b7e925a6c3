package model

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/plane"
)

// incident has the next of the rarer events happen. Each starts from a settled cluster:
// kindred keeps what it is unsure of, and the model could not say what that is otherwise.
func (s *simulation) incident() {
	incidents := []operation{
		{name: "orphan a parent", do: (*simulation).orphan},
		{name: "restore a backup", do: (*simulation).restore},
		{name: "freeze the leader", do: (*simulation).freezeLeader},
	}
	next := incidents[0]
	if s.mayCrash {
		next = incidents[s.incidents%len(incidents)]
	}
	s.incidents++
	s.counts[next.name]++

	// The incident concerns a parent with a route, and with no child whose name is taken.
	s.put(subject, thing{value: s.random.IntN(100), parts: []string{"p"}, secret: true, public: true})
	s.settle()
	s.kindred.Settle()
	s.checkRemovals(nil)
	next.do(s)
}

const subject = "b"

// losesNothing checks that an event replaces no child and causes no call, even with a new token.
func (s *simulation) losesNothing(event func() (children []object.Object)) {
	calls := len(s.gateway.callsFrom(0))
	children := event()
	s.rotateToken()
	s.settle()
	for _, child := range children {
		parent := s.Get("Thing", object.DecodeID(child.Text("metadata", "annotations", object.AnnotationParent)).Name)
		s.Wait(plane.KindOf(child), child.Name(), harness.Has(fmt.Sprintf(`metadata: {uid: %q, ownerReferences: [{uid: %q}]}`, child.UID(), parent.UID())))
	}
	s.kindred.Settle()
	if again := s.gateway.callsFrom(calls); len(again) > 0 {
		s.T.Fatalf("the gateway was called: %v", again)
	}
	s.checkRemovals(s.needed())
}

func (s *simulation) orphan() {
	s.losesNothing(func() []object.Object {
		children := s.children()
		s.DeleteCascade("Thing", subject, metav1.DeletePropagationOrphan)
		s.WaitGone("Thing", subject)
		s.Apply(s.things[subject].manifest(subject))
		return children
	})
}

// restore loses all parents, children and records behind kindred's back, and brings them back
// among faults. Kindred starts at any point before the parents come, or after all.
func (s *simulation) restore() {
	s.losesNothing(func() (children []object.Object) {
		s.kill()
		parents := s.List("Thing", "")
		others := append(s.children(), s.In(s.kindred.StateNamespace).List("Secret", state.LabelRecordOf)...)
		for _, o := range slices.Concat(others, parents) {
			e := s.In(o.Namespace())
			e.Patch(plane.KindOf(o), o.Name(), `metadata: {finalizers: null}`)
			e.Delete(plane.KindOf(o), o.Name())
			e.WaitGone(plane.KindOf(o), o.Name())
		}
		s.random.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
		startAfter := s.random.IntN(len(others) + 1)
		start := func() {
			s.kindred.Start()
			s.kindred.WaitReady()
			s.kindred.Settle()
		}
		for i, o := range others {
			if restored := s.recreate(o); o.Namespace() == s.Namespace {
				children = append(children, restored)
			}
			if i == startAfter {
				start()
			}
		}
		s.proxy.Chaos(s.random.Uint64(), 0.05)
		defer s.proxy.Heal()
		for _, o := range parents {
			s.recreate(o)
		}
		if startAfter == len(others) {
			start()
		}
		s.settle()
		return children
	})
}

func (s *simulation) recreate(saved object.Object) object.Object {
	o := saved.Clone()
	for _, field := range []string{"uid", "resourceVersion", "ownerReferences", "managedFields"} {
		delete(o.Map("metadata"), field)
	}
	restored, err := s.Plane.Create(s.T.Context(), o)
	if err != nil {
		s.T.Fatal(err)
	}
	return restored
}

// freezeLeader stops a leader that has a request to send again, until another has taken over
// and undone that request. The processes are its own, as a fault may cost a leader its Lease.
func (s *simulation) freezeLeader() {
	s.kill()
	usual := s.kindred
	elect := func() *harness.Kindred {
		return s.Start(harness.Operator{
			Rules: []string{usual.RulesFile}, StateNamespace: usual.StateNamespace, Probes: true,
			Flags: []string{"--log-format=json", "--leader-elect", "--leader-elect-lease-duration=5s"},
		})
	}
	leader := elect()
	leader.WaitReady()
	s.In(usual.StateNamespace).Wait("Lease", "kindred")
	s.kindred = elect()
	s.kindred.RulesFile = usual.RulesFile
	s.kindred.WaitLog("standing by")

	s.gateway.setDown(true)
	calls := len(s.gateway.callsFrom(0))
	edited := s.things[subject]
	edited.value++
	s.put(subject, edited)
	s.Eventually("the leader's request", func() error {
		if len(s.gateway.callsFrom(calls)) == 0 {
			return errors.New("it has not come")
		}
		return nil
	})
	leader.Settle()
	leader.Process().Signal(syscall.SIGSTOP)
	defer leader.Process().Signal(syscall.SIGCONT)
	s.gateway.setDown(false)

	always := s.needed()
	s.remove("Thing", subject)
	delete(s.things, subject)
	needed := s.needed()
	maps.DeleteFunc(always, func(name string, _ bool) bool { return !needed[name] })
	s.settle()
	s.kindred.Settle()
	s.checkRemovals(always)

	leader.Mark()
	calls = len(s.gateway.callsFrom(0))
	leader.Process().Signal(syscall.SIGCONT)
	result := leader.Wait()
	writes := leader.Requests().Writes().Except("leases")
	if late := s.gateway.callsFrom(calls); result.Code != 1 || len(late) > 0 || len(writes) > 0 {
		s.T.Fatalf("the thawed leader made the calls %v and the writes:%s\n%s", late, writes, result)
	}

	s.kindred.Stop()
	s.In(usual.StateNamespace).Delete("Lease", "kindred")
	s.kindred = usual
	s.removalLog.logRead = 0
	s.kindred.Start()
	s.kindred.WaitReady()
}
