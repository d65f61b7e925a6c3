package expr_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	k8sjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"yamtam.io/kindred/internal/expr"
	"yamtam.io/kindred/internal/source"
)

const parentYAML = `
metadata:
  name: web
  labels: {z: "1", a: "2", a.b/c: "3"}
spec:
  port: 80
  big: 9007199254740993
  ratio: 1.5
  enabled: true
  nothing: null
  tricky: "${self} \"a\"\nb: c"
  secret: hunter2
  tags: [b, a]
  ports: [{name: http, port: 80}, {port: 443}]
`

func decode(t testing.TB, text string) any {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	var v any
	if err := k8sjson.Unmarshal(data, &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func encode(t testing.TB, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func node(v any) *source.Node {
	return source.NodeOf(v, source.Pos{File: "rule.yaml", Line: 1, Column: 1})
}

func testEnv() *expr.Env { return expr.NewEnv().With("self", "now") }

func testVars(t testing.TB) expr.Bindings {
	return expr.Bindings{
		"self": expr.Data(decode(t, parentYAML), "self"),
		"now":  expr.Time(time.Date(2030, 1, 2, 15, 4, 5, 0, time.UTC)),
	}
}

func compile(t testing.TB, env *expr.Env, v any) *expr.Template {
	t.Helper()
	var ps source.Problems
	template := env.Template(node(v), &ps)
	if len(ps) > 0 {
		t.Fatalf("%v: %v", v, ps)
	}
	return template
}

func wantError(t testing.TB, what string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got error %v, want one with %q", what, err, want)
	}
}

// checkResults renders each template both ways and compares it with JSON text.
func checkResults(t *testing.T, cases [][2]string, parse func(string) any) {
	t.Helper()
	vars := testVars(t)
	for _, c := range cases {
		template := compile(t, testEnv(), parse(c[0]))
		got, err := template.JSON(vars)
		if err != nil || encode(t, got) != c[1] {
			t.Errorf("%s: got %s, %v; want %s", c[0], encode(t, got), err, c[1])
			continue
		}
		v, err := template.Value(vars)
		if err == nil {
			got, err = expr.JSON(v)
		}
		if err != nil || encode(t, got) != c[1] {
			t.Errorf("%s: through Value got %s, %v; want %s", c[0], encode(t, got), err, c[1])
		}
	}
}

func checkExpressions(t *testing.T, cases [][2]string) {
	t.Helper()
	checkResults(t, cases, func(s string) any { return "${" + s + "}" })
}

func TestStrings(t *testing.T) {
	checkResults(t, [][2]string{
		{`echo $${HOME} $(date) $$ $VAR`, `"echo ${HOME} $(date) $$ $VAR"`},
		{`$${a}${1}$${`, `"${a}1${"`},
		{`${'$'}${1}`, `"$1"`},
		{`${"}"}${'${'}`, `"}${"`},
		{`${"\"}"}${r'\'}${'''it's }'''}${R"""\"""}`, `"\"}\\it's }\\"`},
		{`${''}${""}`, `""`},
		{`${{'a': {'b': 1}}.a}`, `{"b":1}`},
		{"${1 + // it's }\n 2}", `3`},
		{`${'http://x'}`, `"http://x"`},
		{`${self.spec.tricky}`, `"${self} \"a\"\nb: c"`},
		{`${self.spec.port}`, `80`},
		{` ${self.spec.port}`, `" 80"`},
		{`${self.spec.big} ${self.spec.big + 1}`, `"9007199254740993 9007199254740994"`},
		{`${self.spec.big}`, `9007199254740993`},
		{`${1e6} ${0.5} ${self.spec.ratio * 2.0} ${1e21} ${string(1e7)}`, `"1000000 0.5 3 1e+21 10000000"`},
		{`${true} ${1u} ${b'hi'} ${now} ${duration('90s')}`, `"true 1 aGk= 2030-01-02T15:04:05Z 1m30s"`},
		{`a${self.spec.?none}`, `null`},
		{`a${null}`, `null`},
		{`a${self.spec.?port}`, `"a80"`},
	}, func(s string) any { return s })
}

func TestStructures(t *testing.T) {
	checkResults(t, [][2]string{
		{`{a: null, b: [1, null], c: {d: null}}`, `{"b":[1],"c":{}}`},
		{`{a: "${self.spec.?none}", b: ["${null}", "${1}"], c: null}`, `{"b":[1]}`},
		{`{"${self.spec.port}": a, "x-${self.spec.?none}": "${self.missing}", "$${k}": b}`, `{"${k}":"b","80":"a"}`},
		{`{a: "${self.spec.ports}", b: [[], {}]}`, `{"a":[{"name":"http","port":80},{"port":443}],"b":[[],{}]}`},
	}, func(s string) any { return decode(t, s) })
}

func TestExpressions(t *testing.T) {
	checkExpressions(t, [][2]string{
		{`self.spec.?nothing.orValue(1)`, `1`},
		{`self.spec.?nothing.a.b.orValue(1)`, `1`},
		{`[has(self.spec.nothing), has(self.spec.port), has(self.?x.y), 'nothing' in self.spec]`, `[false,true,false,true]`},
		{`self.spec.nothing.map(x, x)`, `[]`},
		{`self.spec.ports.map(p, p.?name)`, `["http"]`},
		{`{'a': self.?x, 'b': null, 'c': self.spec.?port}`, `{"c":80}`},
		{`[self.spec.enabled ? null : 'a', self.spec.enabled ? 1 : optional.none()]`, `[1]`},
		{`self.metadata.labels.map(k, k)`, `["a","a.b/c","z"]`},
		{`{'e':1,'d':1,'c':1,'b':1,'a':1}.map(k, k)`, `["a","b","c","d","e"]`},
		{`{10:1, 9:1, 'a':1, true:1}.map(k, k)`, `[true,9,10,"a"]`},
		{`self.metadata.labels.transformMap(k, v, v).transformList(k, v, v)`, `["2","3","1"]`},
		{`merge({'d':1,'b':1}, fromJson('{"c":1,"a":1}')).filter(k, true)`, `["a","b","c","d"]`},
		{`merge({'a':{'x':1,'y':1},'b':[1],'c':1,'d':1}, {'a':{'y':2},'b':[2],'c':null,'d':self.?x})`, `{"a":{"x":1,"y":2},"b":[2],"d":1}`},
		{`merge(self.?x, {'a': 1})`, `{"a":1}`},
		{`[1 < 1.5, self.spec.port == 80.0, 'a']`, `[true,true,"a"]`},
		{`[quantity('1Gi').add(quantity('1Gi')), url('https://a/b?c=d'), ip('::1'), cidr('10.0.0.0/8'), semver('1.2.3')]`,
			`["2Gi","https://a/b?c=d","::1","10.0.0.0/8","1.2.3"]`},
		{`toJson({'b': 'a', 'a': [1, 1.5, now]})`, `"{\"a\":[1,1.5,\"2030-01-02T15:04:05Z\"],\"b\":\"a\"}"`},
		{`toJson('<') == '"<"' && json.encode(self.spec.big) == '9007199254740993'`, `true`},
		{`toYaml({'b': 'yes', 'a': [self.spec.big]})`, `"a:\n- 9007199254740993\nb: \"yes\"\n"`},
		{`fromJson('[9007199254740993, 1.5]')`, `[9007199254740993,1.5]`},
		{`fromYaml('---\na: &x [yes]\nb: *x\n---\n')`, `{"a":[true],"b":[true]}`},
		{`fromYaml('')`, `null`},
		{`['*/15 * * * *', '@daily', '', '* * * *', 'TZ=UTC', 'CRON_TZ=UTC * * * * *', '61 * * * *'].map(s, isCron(s))`,
			`[true,true,false,false,false,false,false]`},
		{`[cronNext('30 23 * * 1-5', now), cronNext('0 0 * * *', '2030-01-02T23:00:00-05:00')]`, `["2030-01-02T23:30:00Z","2030-01-04T00:00:00Z"]`},
		{`dnsName('a--b') == 'a--b' && dnsName('My_App.') == 'my-app-' + hash('My_App.')`, `true`},
		{`hash(self.spec) == hash(fromJson(toJson(self.spec)))`, `true`},
		{`cel.bind(unused, self.missing, 1)`, `1`},
		{`lists.range(10000).map(i, {'name': 'n' + string(i)}).filter(m, m.name != '').size()`, `10000`},
		{`lists.range(10000).transformMapEntry(i, v, {string(i): v}).size()`, `10000`},
	})
}
