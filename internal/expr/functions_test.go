package expr_test

import (
	"regexp"
	"testing"

	"yamtam.io/kindred/internal/expr"
)

func TestStandardFunctions(t *testing.T) {
	checkExpressions(t, [][2]string{
		{`[7 / 2, 7 % 2, -self.spec.port, 7.0 / 2.0, 1u + 2u]`, `[3,1,-80,3.5,3]`},
		{`[int('12'), int(1.9), double('1.5'), uint(3), bool('true'), string(b'hi'), bytes('hi')]`, `[12,1,1.5,3,true,"hi","aGk="]`},
		{`[size('é'), size(self.spec.tags), self.metadata.labels.size(), size(b'ab')]`, `[1,2,3,2]`},
		{`['abc'.contains('b'), 'abc'.startsWith('b'), 'abc'.endsWith('c'), 'abc'.matches('^a'), matches('web', self.metadata.name)]`, `[true,false,true,true,true]`},
		{`['a' in self.spec.tags, 'a' in self.metadata.labels, {'port': 443} in self.spec.ports, 80.0 in [self.spec.port]]`, `[true,true,true,true]`},
		{`[self.spec.tags == ['b', 'a'], ['b', 'a'] == self.spec.tags, {'port': 443} == self.spec.ports[1], self.spec == self.metadata]`, `[true,true,true,false]`},
		{`[type(self.spec) == map, type(self.spec.tags) == list, type(self.spec.port) == int, type(now) == google.protobuf.Timestamp]`, `[true,true,true,true]`},
		{`self.spec.tags + ['c'] + self.spec.tags`, `["b","a","c","b","a"]`},
		{`[[1, 2].all(x, x > 1), [1, 2].exists(x, x > 1), [1, 2].exists_one(x, x > 0), [1, 2].map(x, x > 1, x * 2)]`, `[false,true,false,[4]]`},
		{`[self.missing || true, self.missing && false, [0, 1].exists(x, 1 / x == 1)]`, `[true,false,true]`},
		{`[now + duration('1h'), now - timestamp('2030-01-02T00:00:00+01:00'), int(now), timestamp(0)]`, `["2030-01-02T16:04:05Z","16h4m5s",1893596645,"1970-01-01T00:00:00Z"]`},
		{`[now.getHours(), now.getHours('+02:00'), now.getHours('Asia/Tokyo'), now.getDayOfWeek(), duration('90s').getSeconds()]`, `[15,17,0,3,90]`},
		{`timestamp('2030-01-02T23:00:00-05:00').getHours()`, `4`},
		{"self.metadata.labels.`a.b/c`", `"3"`},
		{`[1].map(self, self + 1) + [self.spec.port]`, `[2,80]`},
	})
}

func TestOptionals(t *testing.T) {
	checkExpressions(t, [][2]string{
		{`[self.?x.hasValue(), self.?spec.hasValue(), self.spec.?port.value()]`, `[false,true,80]`},
		{`self.?x.or(self.?y).or(self.spec.?port)`, `80`},
		{`self.spec.?port.orValue(self.missing)`, `80`},
		{`[self.spec.tags[?2], self.spec.tags[?-1], self.spec.tags[?1], self.metadata.labels[?'b'], self.spec.ports[?0].name]`, `["a","http"]`},
		{`[self.spec.?port.optMap(p, p + 1), self.?x.optMap(p, p + 1), self.?spec.optFlatMap(s, s.?ratio)]`, `[81,1.5]`},
		{`['', 'a', 0, [], {}, false].map(v, optional.ofNonZeroValue(v))`, `["a"]`},
		{`[optional.ofNonZeroValue(fromJson('[]')), optional.ofNonZeroValue(fromJson('{}')), optional.ofNonZeroValue(self.spec.tags)]`, `[["b","a"]]`},
		{`[size([?self.?x, 1]), size({?'a': self.?x, ?'b': self.spec.?port})]`, `[1,1]`},
		{`[self.spec.tags.first(), self.spec.tags.last(), [].first()]`, `["b","a"]`},
		{`self.spec.ports.map(p, p.?name).unwrapOpt().size()`, `1`},
		{`optional.of(optional.of(1))`, `1`},
		{`self.spec.enabled ? self.spec.?port : 1`, `80`},
		{`!self.spec.enabled ? 'a' : self.?x`, `null`},
		{`(self.spec.enabled ? self.?x : optional.none()).orValue(1)`, `1`},
		{`(self.spec.enabled ? optional.of(1) : self.?x.optMap(x, 2)).value()`, `1`},
	})
}

func TestExtensions(t *testing.T) {
	checkExpressions(t, [][2]string{
		{`['abc'.charAt(1), 'abca'.indexOf('a', 1), 'abca'.lastIndexOf('a'), 'aB'.lowerAscii(), 'aB'.upperAscii(), ' a '.trim()]`, `["b",3,3,"ab","AB","a"]`},
		{`['aaa'.replace('a', 'b', 2), 'a,b,c'.split(',', 2), 'abc'.substring(1, 2), 'abc'.reverse(), strings.quote('a')]`, `["bba",["a","b,c"],"b","cba","\"a\""]`},
		{`[self.spec.tags.join(), self.spec.tags.join(','), [].join(',')]`, `["ba","b,a",""]`},
		{`'%s:%d %.2f %s'.format([self.metadata.name, self.spec.port, 1.5, self.metadata.labels])`, `"web:80 1.50 {a: 2, a.b/c: 3, z: 1}"`},
		{`[self.spec.tags.sort(), self.spec.tags.reverse(), self.spec.tags.slice(1, 2), (self.spec.tags + ['b']).distinct()]`, `[["a","b"],["a","b"],["a"],["b","a"]]`},
		{`self.spec.ports.sortBy(p, -p.port).map(p, p.port)`, `[443,80]`},
		{`[lists.range(3), [self.spec.tags, ['c']].flatten(), [[[1]]].flatten(2), [].sort()]`, `[[0,1,2],["b","a","c"],[1],[]]`},
		{`[[1, 2].sum(), [2, 1].min(), self.spec.tags.max(), self.spec.tags.isSorted(), self.spec.tags.indexOf('a'), self.metadata.name.indexOf('e')]`, `[3,1,"b",false,1,1]`},
		{`[self.spec.ports.map(p, p.port).sum(), dyn([1.5, 2.0]).sum(), dyn([]).sum(), dyn([duration('1s')]).sum()]`, `[523,3.5,0,"1s"]`},
		{`[sets.contains(self.spec.tags, ['a']), sets.equivalent(self.spec.tags, ['a', 'b', 'a']), sets.intersects([1], [2])]`, `[true,true,false]`},
		{`[math.greatest(1, self.spec.port, 3), math.least([2, 1.5]), math.abs(-1), math.ceil(1.2), math.floor(1.8), math.round(1.5), math.sqrt(4), math.bitAnd(6, 3)]`, `[80,1.5,1,2,1,2,2,2]`},
		{`[base64.encode(b'hi'), string(base64.decode('aGk='))]`, `["aGk=","hi"]`},
		{`cel.bind(a, 2, cel.bind(b, a * a, [1, 2].map(x, cel.bind(c, x * b, c + a))))`, `[6,10]`},
		{`[self.spec.tags.all(i, v, i < 2), self.metadata.labels.exists(k, v, v == '3'), self.spec.tags.existsOne(i, v, v == 'a')]`, `[true,true,true]`},
		{`self.spec.tags.transformList(i, v, i > 0, v + string(i))`, `["a1"]`},
		{`self.metadata.labels.transformMap(k, v, k != 'z', int(v))`, `{"a":2,"a.b/c":3}`},
		{`self.spec.ports.transformMapEntry(i, p, {string(p.port): i})`, `{"443":1,"80":0}`},
		{`[self.metadata.labels].transformMapEntry(i, m, m)`, `{"a":"2","a.b/c":"3","z":"1"}`},
	})
}

func TestKubernetesLibraries(t *testing.T) {
	checkExpressions(t, [][2]string{
		{`[isQuantity('1x'), quantity('1Ki').asInteger(), quantity('500m').asApproximateFloat(), quantity('1').sub(quantity('1m')), sign(quantity('-1'))]`, `[false,1024,0.5,"999m",-1]`},
		{`[quantity('1Gi').isGreaterThan(quantity('1G')), quantity('1000m') == quantity('1'), quantity('1').add(2).compareTo(quantity('3'))]`, `[true,true,0]`},
		{`['a1b22'.find('[0-9]+'), 'a1b22'.findAll('[0-9]+'), 'a1b22'.findAll('[0-9]+', 1)]`, `["1",["1","22"],["1"]]`},
		{`cel.bind(u, url('https://a:1/b%20c?d=e'), [isURL('x'), u.getScheme(), u.getHost(), u.getHostname(), u.getPort(), u.getEscapedPath(), u.getQuery()])`, `[false,"https","a:1","a","1","/b%20c",{"d":["e"]}]`},
		{`url('https://a/?e=1&d=1&c=1&b=1&a=1').getQuery().map(k, k)`, `["a","b","c","d","e"]`},
		{`[isIP('1.2.3'), ip('::1').family(), ip('127.0.0.1').isLoopback(), ip.isCanonical('::1'), string(ip('10.0.0.1'))]`, `[false,6,true,true,"10.0.0.1"]`},
		{`cel.bind(c, cidr('10.1.2.3/8'), [isCIDR('x'), c.containsIP('10.0.0.1'), c.containsCIDR('11.0.0.0/8'), c.masked(), c.prefixLength(), c.ip()])`, `[false,true,false,"10.0.0.0/8",8,"10.1.2.3"]`},
		{`[isSemver('v1'), isSemver('v1', true), semver('v1.2', true).minor(), semver('1.10.0').isGreaterThan(semver('1.9.0'))]`, `[false,true,2,true]`},
	})
}

func TestYAMLAndJSONReadBackWhatTheyWrite(t *testing.T) {
	template := compile(t, testEnv(), []any{"${fromYaml(toYaml(self))}", "${fromJson(toJson(self))}"})
	for _, v := range []any{
		decode(t, parentYAML),
		map[string]any{"<<": map[string]any{"a": "<<"}, "yes": "no", "1": "0755", "": "~"},
		[]any{"\x7f\u0085\u2028\x00", " a\n b \n", "2030-01-02", 1e21, 0.1, int64(-1 << 63)},
	} {
		got, err := template.JSON(expr.Bindings{"self": expr.Data(v, "self")})
		if want := encode(t, []any{v, v}); err != nil || encode(t, got) != want {
			t.Errorf("got %s, %v; want %s", encode(t, got), err, want)
		}
	}
}

func TestRandomString(t *testing.T) {
	template := compile(t, expr.NewEnv().WithRandom(), "${randomString(100)}")
	first, _, err := template.Text(nil)
	second, _, _ := template.Text(nil)
	if err != nil || first == second || !regexp.MustCompile(`^[a-zA-Z0-9]{100}$`).MatchString(first) {
		t.Errorf("got %q and %q, %v", first, second, err)
	}
	if !template.Calls("randomString") || template.Calls("hash") {
		t.Error("Calls does not name exactly the functions that are called")
	}
}

func TestALoopOverPartOfADynamicListTakesItemsOfAnyType(t *testing.T) {
	for list, want := range map[string]string{"slice(0, 1)": "bb", "flatten()": "bbaa", "distinct()": "bbaa", "reverse()": "aabb"} {
		got, err := compile(t, testEnv(), "${self.spec.tags."+list+".map(l, l + l).join('')}").JSON(testVars(t))
		if got != want {
			t.Errorf("%s: got %v, %v, want %s", list, got, err, want)
		}
	}
}
