package preview

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"yamtam.io/kindred/internal/object"
)

func parse(t *testing.T, text string) object.Object {
	t.Helper()
	o := map[string]any{}
	if err := yaml.Unmarshal([]byte(text), &o); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestApplyOver(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ live, ours, others, desired, want string }{
		"a dropped field goes, and another's stays": {
			live: `data: {a: x, b: x, c: x}`, ours: `f:data: {f:a: {}, f:b: {}}`, others: `f:data: {f:c: {}}`,
			desired: `data: {a: z}`, want: `data: {a: z, c: x}`,
		},
		"a shared field stays": {
			live: `data: {a: x}`, ours: `f:data: {f:a: {}}`, others: `f:data: {f:a: {}}`, desired: `{}`, want: `data: {a: x}`,
		},
		"an emptied map goes": {live: `data: {a: x}`, ours: `f:data: {f:a: {}}`, desired: `{}`, want: `{}`},
		"an atomic map is replaced": {
			live: `selector: {a: x, b: x}`, ours: `f:selector: {}`, desired: `selector: {a: x}`, want: `selector: {a: x}`,
		},
		"an atomic list keeps its defaults": {
			live: `rules: [{a: x, filled: in}]`, ours: `f:rules: {}`, desired: `rules: [{a: x}]`, want: `rules: [{a: x, filled: in}]`,
		},
		"an atomic list is replaced": {live: `args: [a, b]`, ours: `f:args: {}`, desired: `args: [b]`, want: `args: [b]`},
		"items are matched by key, of which part is a default": {
			live:    `ports: [{port: a, protocol: TCP, name: old}, {port: b, protocol: TCP}, {port: c, protocol: TCP}]`,
			ours:    `f:ports: {'k:{"port":"a","protocol":"TCP"}': {f:name: {}, f:port: {}}, 'k:{"port":"b","protocol":"TCP"}': {f:port: {}}}`,
			others:  `f:ports: {'k:{"port":"c","protocol":"TCP"}': {f:port: {}}}`,
			desired: `ports: [{port: a}, {port: d}]`, want: `ports: [{port: a, protocol: TCP}, {port: d, protocol: TCP}, {port: c, protocol: TCP}]`,
		},
		"a set keeps others' values": {
			live: `holds: [a, b]`, ours: `f:holds: {'v:"a"': {}}`, others: `f:holds: {'v:"b"': {}}`, desired: `holds: [c]`, want: `holds: [c, b]`,
		},
		"only quantities are compared as such": {
			live: `{limits: {cpu: 500m}, data: {cpu: 500m}}`, ours: `{f:limits: {f:cpu: {}}, f:data: {f:cpu: {}}}`,
			desired: `{limits: {cpu: "0.5"}, data: {cpu: "0.5"}}`, want: `{limits: {cpu: 500m}, data: {cpu: "0.5"}}`,
		},
	} {
		live := parse(t, c.live)
		live.Set([]any{
			map[string]any{"manager": "us", "fieldsV1": map[string]any(parse(t, c.ours))},
			map[string]any{"manager": "them", "fieldsV1": map[string]any(parse(t, "{"+c.others+"}"))},
		}, "metadata", "managedFields")
		untouched := live.Clone()
		got := applyOver(live, parse(t, c.desired), "us")
		delete(got, "metadata")
		if d := cmp.Diff(parse(t, c.want), got) + cmp.Diff(untouched, live); d != "" {
			t.Errorf("%s (-want +got):\n%s", name, d)
		}
	}
}
