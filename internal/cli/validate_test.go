package cli_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/cli"
)

func runValidate(t testing.TB, stdin string, args ...string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	streams := cli.Streams{In: strings.NewReader(stdin), Out: &out, Err: &errOut}
	code = cli.Execute(t.Context(), append([]string{"validate"}, args...), streams, builtin.Actions())
	return code, out.String(), errOut.String()
}

func validateShipped(t testing.TB) {
	args := []string{"--rules", "../../rules"}
	crds, _ := filepath.Glob("../../examples/*/crd.yaml")
	for _, crd := range crds {
		args = append(args, "--crd", crd)
	}
	if code, stdout, stderr := runValidate(t, "", args...); code != 0 || !strings.HasSuffix(stdout, " rules: no findings\n") || stderr != "" {
		t.Fatalf("exit %d\n%s%s", code, stdout, stderr)
	}
}

func TestValidatePassesTheShippedRules(t *testing.T) {
	t.Parallel()
	validateShipped(t)
}

func BenchmarkValidateShippedRules(b *testing.B) {
	for b.Loop() {
		validateShipped(b)
	}
}

// ruleOverPods returns a rule whose spec goes on at line 6.
func ruleOverPods(name, spec string) string {
	return "apiVersion: kindred.yamtam.io/v1\nkind: Rule\nmetadata: {name: " + name + "}\nspec:\n  watch: {apiVersion: v1, kind: Pod}\n  " + spec + "\n"
}

func TestValidateReportsBrokenAndLoadedRulesTogether(t *testing.T) {
	t.Parallel()
	rules := ruleOverPods("one", "step: []") + "---\n" + ruleOverPods("two", "status: {message: '${self.spec.nodename}'}")
	want := "<stdin>:6:3: error: unknown key `step` in `spec`\n" +
		"   6 |   step: []\n" +
		"     |   ^\n" +
		"     = did you mean `steps`?\n\n" +
		"<stdin>:13:34: error: `self.spec` has no field `nodename`\n" +
		"  13 |   status: {message: '${self.spec.nodename}'}\n" +
		"     |                                  ^\n" +
		"     = did you mean `nodeName`?\n\n" +
		"2 errors\n"
	if code, stdout, stderr := runValidate(t, rules, "--rules", "-"); code != 1 || stdout != want || stderr != "" {
		t.Errorf("exit %d\n%s%s", code, stdout, stderr)
	}

	code, stdout, _ := runValidate(t, rules, "--rules", "-", "-o", "json")
	var report struct {
		Errors   int
		Findings []struct {
			Rule         string
			Line, Column int
		}
	}
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || code != 1 || report.Errors != 2 || report.Findings[1].Rule != "two" || report.Findings[1].Line != 13 {
		t.Errorf("exit %d, %v\n%s", code, err, stdout)
	}
}

func TestValidateExitCodes(t *testing.T) {
	t.Parallel()
	unused := ruleOverPods("pods", "params: {size: 1}")
	plugin := ruleOverPods("pods", "steps: [{id: a, exec: {command: [./absent]}, readyWhen: '${size(a) > 0}'}]")
	const library = "{apiVersion: kindred.yamtam.io/v1, kind: Library, metadata: {name: std}, spec: {templates: {id: {args: [a], value: '${a}'}}}}"
	for _, c := range []struct {
		rules, flags   string
		code           int
		stdout, stderr string
	}{
		{unused, "", 0, "\n1 warning\n", ""},
		{unused, "--set pods.size=2", 0, "1 warning", ""},
		{unused, "--set pods.size=big", 2, "", "a whole number"},
		{unused, "-o yaml", 2, "", "text or json"},
		{unused, "--crd absent.yaml", 1, "", "absent.yaml"},
		{unused, "--live --kubeconfig absent", 1, "", "cannot use the kubeconfig"},
		{plugin, "", 1, "needs --allow-exec", ""},
		{plugin, "--allow-exec", 0, "1 rule: no findings\n", ""},
		{library, "", 0, "only libraries: no findings", ""},
		{strings.Replace(library, "${a}", "${b}", 1), "", 1, "`b` is not an argument", ""},
		{"", "", 1, "the file is empty", ""},
		{"a: [", "-o json", 1, `"errors": 1`, ""},
	} {
		code, stdout, stderr := runValidate(t, c.rules, strings.Fields("--rules - "+c.flags)...)
		has := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
		if code != c.code || !has(stdout, c.stdout) || !has(stderr, c.stderr) {
			t.Errorf("%+v: exit %d\n%s%s", c, code, stdout, stderr)
		}
	}
}
