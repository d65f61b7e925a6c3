package cli_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/cli"
)

var rewriteGolden = flag.Bool("rewrite", false, "rewrite the golden files and the generated docs")

// outcomeOfCall is what came of one command line.
type outcomeOfCall struct {
	testing.TB
	args           []string
	code           int
	stdout, stderr string
}

func callKindred(t testing.TB, stdin string, args ...string) outcomeOfCall {
	var out, errOut strings.Builder
	code := cli.Execute(t.Context(), args, cli.Streams{In: strings.NewReader(stdin), Out: &out, Err: &errOut}, builtin.Actions())
	return outcomeOfCall{t, args, code, out.String(), errOut.String()}
}

// wants checks the exit code, and that each stream holds a text; "" stands for an empty stream and "*" for any.
func (o outcomeOfCall) wants(code int, stdout, stderr string) outcomeOfCall {
	o.Helper()
	has := func(got, want string) bool {
		return want == "*" || (strings.Contains(got, want) && (got == "") == (want == ""))
	}
	if o.code != code || !has(o.stdout, stdout) || !has(o.stderr, stderr) {
		o.Fatalf("kindred %s\nwant exit %d, %q and %q; got exit %d\n%s%s", strings.Join(o.args, " "), code, stdout, stderr, o.code, o.stdout, o.stderr)
	}
	return o
}

func contentOf(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func putFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func matchGolden(t *testing.T, path, got string) {
	t.Helper()
	if *rewriteGolden {
		putFile(t, "", path, got)
	}
	if diff := udiff.Unified(path, "now", contentOf(t, path), got); diff != "" {
		t.Errorf("%s is out of date; `make generated` rewrites it\n%s", path, diff)
	}
}

// shippedNames returns the names of the rules in rules/.
func shippedNames(t testing.TB) (names []string) {
	paths, _ := filepath.Glob("../../rules/*.yaml")
	for _, path := range paths {
		names = append(names, strings.TrimSuffix(filepath.Base(path), ".yaml"))
	}
	if len(names) < 10 {
		t.Fatalf("the shipped rules are only %v", names)
	}
	return names
}
