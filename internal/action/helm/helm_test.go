package helm_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/action/helm"
	"yamtam.io/kindred/internal/cli"
	"yamtam.io/kindred/internal/rule"
	"yamtam.io/kindred/internal/source"
	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/test/tool"
)

func TestMain(m *testing.M) {
	if err := tool.AddToPath(context.Background(), "helm"); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

const ruleText = `apiVersion: kindred.yamtam.io/v1
kind: Rule
metadata: {name: web}
spec:
  watch: {apiVersion: example.com/v1, kind: Web}
  steps:
    - {id: login, get: {apiVersion: v1, kind: Secret, name: login, namespace: team}}
    - id: helm
      helm: {chart: ./web, %s}
    - id: objects
      forEach: ${helm}
      anyNamespace: true
      kinds:
        - {apiVersion: v1, kind: ConfigMap}
        - {apiVersion: v1, kind: Secret}
        - {apiVersion: v1, kind: Namespace}
        - {apiVersion: v1, kind: Service}
        - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}
      apply: ${item}
`

// newRule returns a folder with a rule and its chart, which has these files.
func newRule(t *testing.T, options string, files map[string]string) string {
	all := map[string]string{
		"rule.yaml":        fmt.Sprintf(ruleText, cmp.Or(options, `values: "${self.spec}"`)),
		"given/login.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: team}, data: {password: aHVudGVyMjI=}}",
		"web/Chart.yaml":   "{apiVersion: v2, name: web, version: 1.0.0}",
	}
	for name, text := range files {
		all["web/"+name] = text
	}
	return helm.WriteFiles(t, all)
}

func kindred(t *testing.T, stdin string, args ...string) (code int, output string) {
	var out strings.Builder
	code = cli.Execute(t.Context(), args, cli.Streams{In: strings.NewReader(stdin), Out: &out, Err: &out}, builtin.Actions())
	return code, out.String()
}

func config(data string) map[string]string {
	return map[string]string{"templates/config.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  " + data}
}

func with(files map[string]string, name, text string) map[string]string {
	files = maps.Clone(files)
	files[name] = text
	return files
}

func manifest(kind, name, annotations string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: '%s', annotations: {%s}}}", kind, name, annotations)
}

func TestRender(t *testing.T) {
	t.Parallel()
	remote := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("Helm has fetched a schema") }))
	t.Cleanup(remote.Close)
	const crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s}}"
	hooked := with(config("a: b"), "templates/hook.yaml", manifest("Secret", "setup", "helm.sh/hook: 'test,pre-install'"))
	for name, c := range map[string]struct {
		options, parent, spec string
		files                 map[string]string
		fails                 bool
		// want and unwanted are patterns for all that is printed.
		want, unwanted string
	}{
		"release and cluster": {
			files: config(`a: {{ .Release.Namespace }} {{ .Capabilities.KubeVersion.Major }} {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}`),
			want:  `a: team 1 true\n.*name: shop\n  namespace: team`,
		},
		"values arrive as they are": {
			spec: `{a: "x,b=c --set d=e\n\u007f\u0085 yes"}`, files: config(`a: {{ .Values.a | b64enc }}`),
			want: "a: eCxiPWMgLS1zZXQgZD1lCn/ChSB5ZXM=\n",
		},
		"order, lists, nulls and empty documents": {
			files: map[string]string{
				"crds/a.yaml":      fmt.Sprintf(crd+"\n---\n"+crd, "one.a.b", "two.a.b"),
				"templates/a.yaml": manifest("Service", "last", "a: null") + "\n---\n# nothing\n---\n" + manifest("Secret", "early", ""),
				"templates/b.yaml": "{apiVersion: v1, kind: List, items: [" + manifest("ConfigMap", "listed", "") + ", " + manifest("Namespace", "space", "") + "]}",
			},
			want: `keep\n  name: one.a.b.*keep\n  name: two.a.b.*name: space.*name: early.*name: last.*name: listed`, unwanted: "null",
		},
		"another name and namespace": {options: "name: other, namespace: there", files: config("a: b"), want: "name: other\n  namespace: there"},
		"a long name":                {parent: strings.Repeat("a", 54), files: config("a: b"), fails: true, want: "at most 53.*another `name`"},
		"a name like a flag":         {options: `name: "${self.spec.a}"`, spec: "{a: --help}", files: config("a: b"), fails: true, want: `"--help" cannot name`},
		"a namespace like a flag":    {options: `namespace: "${self.spec.a}"`, spec: "{a: --help}", files: config("a: b"), fails: true, want: "not a namespace's name"},
		"values that are no map":     {options: `values: "${self.spec.a}"`, spec: "{a: 1}", files: config("a: b"), fails: true, want: "must be a map"},
		"a test is dropped": {
			files: with(config("a: b"), "templates/test.yaml", manifest("Secret", "t{{ randAlpha 9 }}", "helm.sh/hook: test")), want: "ConfigMap", unwanted: "Secret",
		},
		"a hook fails":      {files: hooked, fails: true, want: `rule.yaml:9:21: .*Secret setup \(test,pre-install\).*hooks: skip`},
		"a hook is skipped": {options: "hooks: skip", files: hooked, want: "ConfigMap", unwanted: "setup"},
		"a random value":    {files: config("a: b\n  c: x{{ randAlpha 20 }}"), fails: true, want: `run to run, in data.c of ConfigMap shop;`},
		"the year":          {files: config(`a: y{{ now | date "2006" }}`), fails: true, want: `run to run, in data.a of`},
		"a time in the values": {
			spec: `{a: "{{ now | unixEpoch }}"}`, files: config(`a: t{{ tpl .Values.a . }}`), fails: true, want: `run to run, in data.a of`,
		},
		"a random value that is set": {spec: "{a: mine}", files: config("a: {{ .Values.a | default (randAlpha 20) }}"), want: "a: mine"},
		"a missing value":            {files: config(`a: {{ required "give a" .Values.a }}`), fails: true, want: `rule.yaml:9:21: .*templates/config.yaml:6.*give a`},
		"an error about a Secret": {
			options: `values: {a: "${login.data.password}"}`, files: config(`a: {{ fail (.Values.a | b64dec | upper) }}`),
			fails: true, want: "helm template failed .the details are withheld", unwanted: "(?i)hunter",
		},
		"a schema is checked with no network": {
			files: with(config("a: b"), "values.schema.json", `{"properties": {"size": {"type": "integer"}, "b": {"$ref": "`+remote.URL+`"}}}`),
			spec:  "{size: big, b: 1}", fails: true, want: "size.*integer",
		},
		"a timeout": {options: "timeout: 1ms", files: config("a: b"), fails: true, want: "timeout of 1ms"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := newRule(t, c.options, c.files)
			parent := fmt.Sprintf("{apiVersion: example.com/v1, kind: Web, metadata: {name: %s, namespace: team}, spec: %s}", cmp.Or(c.parent, "shop"), cmp.Or(c.spec, "{}"))
			code, output := kindred(t, parent, "render", "--rules", dir, "-f", "-", "--observed", dir+"/given")
			matches := func(pattern string) bool { return regexp.MustCompile("(?s)" + pattern).MatchString(output) }
			if (code != 0) != c.fails || !matches(c.want) || (c.unwanted != "" && matches(c.unwanted)) {
				t.Errorf("want %q and not %q; got exit %d and\n%s", c.want, c.unwanted, code, output)
			}
		})
	}
}

func TestARuleTestRendersTheChartForAParentWithNoNamespace(t *testing.T) {
	t.Parallel()
	dir := newRule(t, "values: {}", config("a: {{ .Release.Namespace }}"))
	text := strings.Replace(fmt.Sprintf(ruleText, "values: {}"), "example.com/v1, kind: Web", "v1, kind: Node", 1)
	const test = `{apiVersion: kindred.yamtam.io/v1, kind: RuleTest, rules: rule.yaml, tests: [{name: node,
  parent: {apiVersion: v1, kind: Node, metadata: {name: n1}}, expect: {children: {ConfigMap/default/n1: {data: {a: default}}}}}]}`
	for name, text := range map[string]string{"rule.yaml": text, "test.yaml": test} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if code, output := kindred(t, "", "test", dir); code != 0 {
		t.Error(output)
	}
}

func TestValidateNamesTheFaultOfAChart(t *testing.T) {
	t.Parallel()
	for want, files := range map[string]map[string]string{
		`templates/config.yaml:6.*"nope" not defined`: config("a: {{ nope }}"),
		"values.yaml":          {"values.yaml": "a: [b"},
		"version":              {"Chart.yaml": "{apiVersion: v2, name: web}"},
		"missing in charts/.*": {"Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: db, version: 1.0.0}]}"},
	} {
		code, output := kindred(t, "", "validate", "--rules", newRule(t, "", files))
		if code != 1 || !regexp.MustCompile("rule.yaml:9:21: error: .*"+want).MatchString(output) {
			t.Errorf("want %q; got exit %d and\n%s", want, code, output)
		}
	}
}

func TestValidateMissesHelm(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	code, output := kindred(t, "", "validate", "--rules", newRule(t, "", nil))
	if code != 1 || !regexp.MustCompile("rule.yaml:9:21: error: .*`helm` is not on the PATH").MatchString(output) {
		t.Errorf("exit %d:\n%s", code, output)
	}
}

func load(dir string, options rule.Options) (*rule.Set, error) {
	files, err := source.Read([]string{dir}, nil, source.RulesLimit)
	if err != nil {
		return nil, err
	}
	options.Actions = builtin.Actions().Syntax()
	return rule.Load(files, options)
}

func TestARevisionHoldsItsChart(t *testing.T) {
	t.Parallel()
	var rules []*rule.Rule
	for _, data := range []string{"a: b", "a: b", "a: c"} {
		dir := newRule(t, "", config(data))
		set, err := load(dir, rule.Options{})
		if err = cmp.Or(err, os.RemoveAll(dir)); err != nil {
			t.Fatal(err)
		}
		rules = append(rules, set.Rules[0])
	}
	if rules[0].Revision != rules[1].Revision || rules[0].Revision == rules[2].Revision {
		t.Errorf("the revisions are %s, %s and %s", rules[0].Revision, rules[1].Revision, rules[2].Revision)
	}
	stored, err := state.NewRevision(rules[0], nil).Load(rule.Options{Actions: builtin.Actions().Syntax()})
	if err != nil || stored.Revision != rules[0].Revision {
		t.Errorf("the stored revision does not load without its folder: %v", err)
	}
}

func TestAChartTooLargeToStoreIsNamed(t *testing.T) {
	t.Parallel()
	chart := rule.Attachment{Kind: rule.ChartKind, Name: "./web", Data: make([]byte, 1100<<10)}
	_, _ = rand.Read(chart.Data)
	rollout := &state.Rollout{Revisions: map[string]state.Revision{"a": {Attachments: []rule.Attachment{chart}}}}
	_, err := state.Store{}.WriteRollout(t.Context(), "web", rollout, state.StoredRollout{})
	if err == nil || !strings.Contains(err.Error(), "./web is 1100 KiB") {
		t.Errorf("the error is %v", err)
	}
}

func TestAnObjectCannotUseHelm(t *testing.T) {
	t.Parallel()
	if _, err := load(newRule(t, "", nil), rule.Options{IsObject: true}); err == nil || !strings.Contains(err.Error(), "a rule object cannot use `helm`") {
		t.Errorf("the error is %v", err)
	}
}
