// Package harness is for end-to-end tests: it runs the real kindred binary
// against a real control plane, and fails the test when a helper cannot do its
// job. It reaches kindred only as a user can, by its command line.
//
// A test package shares one plane, which starts when a test first needs it:
//
//	var suite = harness.New(harness.Options{})
//
//	func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }
//
//	func TestAgent(t *testing.T) {
//		t.Parallel()
//		e := suite.Env(t)
//		k := e.Start(harness.Operator{Rules: []string{"rules/yamtam-agent.yaml"}})
//		e.ApplyFile("examples/yamtam-agent/sample.yaml")
//		e.Wait("YamtamAgent", "my-agent", harness.Has(`status: {phase: Running}`))
//		k.Quiet()
//	}
//
// A kind is named "Deployment" or "apps/v1/Deployment". YAML in a string may be
// indented with tabs. A relative path starts at the top of the checkout, except
// that "testdata/" is the test package's own.
package harness

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"yamtam.io/kindred/test/plane"
	"yamtam.io/kindred/test/proc"
)

// Options says what a plane for tests starts with.
type Options struct {
	// CRDs are patterns of files whose CRDs are installed beside those of the
	// examples. The garbage collector needs up to 30 seconds for a later one.
	CRDs []string
	// NoExamples leaves out the CRDs of the examples.
	NoExamples bool
	// NoControllers leaves out the controller manager and the kubelet stand-in.
	NoControllers bool
	// APIServerFlags are added to the API server's own.
	APIServerFlags []string
}

// Suite is what the tests of one package share.
type Suite struct {
	group  *proc.Group
	shared *plane.Plane
	start  func() error
	binary func() (string, error)
}

// New returns a suite. Nothing starts before a test asks for it.
func New(options Options) *Suite {
	s := &Suite{}
	s.start = sync.OnceValue(func() (err error) {
		s.shared, err = startPlane(options)
		return err
	})
	s.binary = sync.OnceValues(func() (string, error) { return plane.Kindred(context.Background(), s.group.Dir) })
	return s
}

// Run runs the tests, cleans up and returns the exit code for TestMain.
func (s *Suite) Run(m *testing.M) int {
	// These tests mostly wait, so more of them than cores can run at once. The
	// command line is parsed later, and wins.
	err := flag.Set("test.parallel", strconv.Itoa(3*runtime.GOMAXPROCS(0)))
	if err == nil {
		s.group, err = proc.NewGroup()
	}
	code := 1
	if err == nil {
		code = m.Run()
		err = s.group.Close()
	}
	if s.shared != nil {
		err = errors.Join(err, s.shared.Stop())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "harness:", err)
		return 1
	}
	return code
}

// Env gives a test a new namespace on the shared plane.
func (s *Suite) Env(t testing.TB) *Env {
	t.Helper()
	Must(t, s.start())
	return newEnv(t, s, s.shared)
}

// Private is Env on a plane of the test's own, which costs some seconds. It is
// for tests that stop the API server, change a shared CRD or watch all namespaces.
func (s *Suite) Private(t testing.TB, options Options) *Env {
	t.Helper()
	p, err := startPlane(options)
	Must(t, err)
	t.Cleanup(func() { Must(t, p.Stop()) })
	return newEnv(t, s, p)
}

// Binary returns the path of kindred: $KINDRED_BIN, or else one built once.
func (s *Suite) Binary(t testing.TB) string {
	t.Helper()
	if s.group == nil {
		t.Fatal("TestMain must call the suite's Run")
	}
	path, err := s.binary()
	Must(t, err)
	return path
}

func startPlane(options Options) (*plane.Plane, error) {
	settings := plane.Options{NoControllers: options.NoControllers, FewObjects: true, APIServerFlags: options.APIServerFlags}
	if !options.NoExamples {
		var err error
		if settings.CRDs, err = plane.ExampleCRDs(); err != nil {
			return nil, err
		}
	}
	for _, pattern := range options.CRDs {
		pattern, err := resolve(pattern)
		if err != nil {
			return nil, err
		}
		paths, err := filepath.Glob(pattern)
		if len(paths) == 0 {
			return nil, errors.Join(fmt.Errorf("no file matches %s", pattern), err)
		}
		objects, err := plane.Load(paths...)
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			if o.Text("kind") == crdKind {
				settings.CRDs = append(settings.CRDs, o)
			}
		}
	}
	return plane.Start(context.Background(), settings)
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
