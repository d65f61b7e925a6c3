package preview

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/source"
	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/plane"
)

// part is what a diff says of one object.
type part struct {
	verb, kind string
	key        object.Key
	// hunks holds each hunk's lines as they are to be.
	hunks []string
	text  string
}

var (
	headline = regexp.MustCompile(`^(create|replace|delete|change the status of|change the finalizers of|change) (\w+) (?:(\S+)/)?(\S+)`)
	// volatile matches, in quoted form, a time, what the server assigns, and the key of a loop item that holds a time.
	volatile = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\\\.\d+)?Z|\\\(assigned on creation\\\)|deployments\\\[\w{10}`)
)

func parseDiff(diff string) (parts []*part) {
	var p *part
	for line := range strings.Lines(diff) {
		switch m := headline.FindStringSubmatch(line); {
		case m != nil:
			p = &part{verb: m[1], kind: m[2], key: object.Key{Namespace: m[3], Name: m[4]}}
			parts = append(parts, p)
			continue
		case p == nil, strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "+++ "):
			continue
		case line[0] == '@':
			p.hunks = append(p.hunks, "")
		case line[0] == '+', line[0] == ' ':
			p.hunks[len(p.hunks)-1] += line[1:]
		case line[0] != '-':
			p = nil
			continue
		}
		p.text += line
	}
	return parts
}

func (p *part) name() string { return p.verb + " " + p.kind + " " + p.key.String() }

// predicts holds a diff against what run --once then does, and returns the diff.
func (b *fixture) predicts() string {
	b.T.Helper()
	diff := b.preview(1, "diff").Stdout
	parts := parseDiff(diff)
	b.sameLocally(parts)
	before := map[*part]object.Object{}
	predicted, written := map[string]bool{}, map[string]bool{}
	for _, p := range parts {
		before[p] = b.In(p.key.Namespace).Find(p.kind, p.key.Name)
		predicted[strings.ToLower(p.kind)[:3]+" "+p.key.Name] = true
	}
	requests := b.runOnce().Requests
	for _, r := range requests.Writes().Except("events") {
		// Ledgers and records are kindred's own, and a POST has no name yet.
		if r.Code < 300 && r.Name != "" && !strings.HasPrefix(r.Name, "kindred-") {
			written[r.Resource[:3]+" "+r.Name] = true
		}
	}
	if d := cmp.Diff(slices.Sorted(maps.Keys(predicted)), slices.Sorted(maps.Keys(written))); d != "" {
		b.T.Errorf("the objects predicted (-) and written (+) differ:\n%s\n%s", d, diff)
	}
	if events := requests.To("events").Where(func(r plane.Request) bool { return r.Verb == "create" }); len(events) < strings.Count(diff, "\nrecord Event") {
		b.T.Errorf("only %d Events came of:\n%s", len(events), diff)
	}
	for _, p := range parts {
		b.cameTrue(p, before[p])
	}
	b.noDiff()
	return diff
}

// sameLocally checks that read-only credentials get the same plan, and the same lines for what exists.
func (b *fixture) sameLocally(parts []*part) {
	b.T.Helper()
	diff := b.as(b.User(readOnly)).preview(1, "diff").Stdout
	b.has(diff, "compared locally: these credentials may not ask for a dry run")
	local := parseDiff(diff)
	if len(local) != len(parts) {
		b.T.Fatalf("want %d parts with read-only credentials, got:\n%s", len(parts), diff)
	}
	for i, p := range parts {
		// Only the server knows what is immutable.
		if local[i].name() != p.name() && p.verb != "replace" {
			b.T.Errorf("want %s with read-only credentials, got:\n%s", p.name(), diff)
		}
		if d := cmp.Diff(p.text, local[i].text); d != "" && (p.verb == "change" || p.verb == "delete") {
			b.T.Errorf("%s differs with read-only credentials:\n%s", p.name(), d)
		}
	}
}

func (b *fixture) cameTrue(p *part, before object.Object) {
	b.T.Helper()
	o := b.In(p.key.Namespace).Find(p.kind, p.key.Name)
	switch {
	case p.verb == "delete" && (o == nil || o.Get("metadata", "deletionTimestamp") != nil):
		return
	case p.verb == "change the finalizers of" && o == nil && p.hunks[0] == "":
		return
	case p.verb == "delete", o == nil, (p.verb == "create" || p.verb == "replace") == (o.UID() == before.UID()):
		b.T.Errorf("%s has not happened: the UID was %q, and is %q", p.name(), before.UID(), o.UID())
		return
	case p.verb == "change the status of":
		o = object.Object{"status": o["status"]}
	case p.verb == "change the finalizers of":
		o = object.Object{"metadata": map[string]any{"finalizers": o.Get("metadata", "finalizers")}}
	default:
		delete(o, "status")
		for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "ownerReferences"} {
			delete(o.Map("metadata"), key)
		}
		object.RemoveOwnershipLabels(o)
	}
	text, err := source.Marshal(map[string]any(o))
	if err != nil {
		b.T.Fatal(err)
	}
	// Servers before 1.34 put this into templates.
	text = regexp.MustCompile(`(?m)^ *creationTimestamp: null\n`).ReplaceAll(text, nil)
	text = regexp.MustCompile(`(?m)^( *metadata:)\n( *spec:)$`).ReplaceAll(text, []byte("$1 {}\n$2"))
	for _, hunk := range p.hunks {
		pattern := volatile.ReplaceAllString(regexp.QuoteMeta(hunk), `\S+`)
		pattern = regexp.MustCompile(`['"]\\\*\\\*\\\*.*`).ReplaceAllString(pattern, `\S+`)
		if p.verb == "create" {
			pattern = "^" + pattern + "$"
		}
		if !regexp.MustCompile(pattern).Match(text) {
			b.T.Errorf("%s was to give:\n%s\nand gave:\n%s", p.name(), hunk, text)
		}
	}
}

// rollOut does what the Deployment controller would.
func (b *fixture) rollOut(name string) {
	b.T.Helper()
	o := b.Get("Deployment", name)
	status, _ := source.Marshal(map[string]any{
		"observedGeneration": o.Get("metadata", "generation"), "replicas": o.Get("spec", "replicas"), "updatedReplicas": o.Get("spec", "replicas"),
		"readyReplicas": o.Get("spec", "replicas"), "availableReplicas": o.Get("spec", "replicas"),
	})
	b.SetStatus("Deployment", name, string(status))
}

func TestDiffPredictsShippedRules(t *testing.T) {
	t.Parallel()
	// After the first run, each edit is followed by a diff that must have the texts.
	for name, life := range map[string]struct {
		prepare func(*fixture) []string
		edit    func(*fixture)
		texts   []string
	}{
		"yamtam-agent": {
			edit:  func(b *fixture) { b.Patch("YamtamAgent", "my-agent", "spec: {tier: power, replicas: 3}") },
			texts: []string{"change Deployment NS/my-agent", "-  replicas: 2\n+  replicas: 3\n", "1 of 1 parent: 1 to change, 1 status change\n"},
		},
		"application": {
			prepare: func(b *fixture) []string {
				return []string{"--set", "application.gatewayURL=" + fault.NewRoutes(b.T, nil).URL}
			},
			edit: func(b *fixture) {
				b.Patch("Application", "my-web-app", "spec: {exposePublic: true, host: a.example.com, port: 81}")
			},
			texts: []string{"create Ingress NS/my-web-app", "change Service", "send PUT /routes/NS/my-web-app to gateway", "change the finalizers of"},
		},
		"backup-policy": {
			prepare: func(b *fixture) []string { b.ApplyFile("examples/backup-policy/setup.yaml"); return nil },
			edit:    func(b *fixture) { b.Patch("BackupPolicy", "postgres-nightly-backup", "spec: {schedule: 5 3 * * *}") },
			texts:   []string{"change CronJob NS/postgres-nightly-backup", "+  schedule: 5 3 * * *"},
		},
		"crd-resource": {
			edit:  func(b *fixture) { b.Patch("CRDResource", "example", "spec: {foo: bye}") },
			texts: []string{"-  foo: hello\n+  foo: bye\n", `record Event Normal FooChanged: foo is now "bye"`},
		},
		"cat": {
			edit:  func(b *fixture) { b.SetStatus("Pod", "felix-life-1", "phase: Failed") },
			texts: []string{"-  phase: Running\n+  phase: Error\n"},
		},
		"secret-sync": {
			prepare: func(b *fixture) []string {
				b.Patch("Namespace", b.NewNamespace().Namespace, "metadata: {labels: {shared-token: 'true'}}")
				return []string{"--set", "secret-sync.sourceNamespace=" + b.Namespace}
			},
			edit:  func(b *fixture) { b.Patch("Secret", "shared-token", "stringData: {token: another}") },
			texts: []string{"change Secret", "*** (before)", "*** (after)"},
		},
		"service-per-pod": {
			edit:  func(b *fixture) { b.Patch("StatefulSet", "web", "spec: {replicas: 1}") },
			texts: []string{"delete Service NS/web-1", "delete Service NS/web-2", "2 to delete\n"},
		},
		"tenant": {
			edit: func(b *fixture) {
				b.Patch("Tenant", "acme", "spec: {members: null, quota: {cpu: 500m, memory: 16384Mi}}")
			},
			texts: []string{"change ResourceQuota acme/tenant", "+    requests.cpu: 500m", "2 to delete"},
		},
		"migrate-then-deploy": {
			edit: func(b *fixture) {
				b.SetStatus("Job", b.Names("Job", "")[0], `{startTime: "2020-01-01T00:00:00Z", completionTime: "2020-01-01T00:00:01Z", succeeded: 1,
					conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}`)
			},
			texts: []string{"create Deployment NS/shop"},
		},
		"blue-green": {
			// The Service moves only in the pass after the one that notes the new revision in the status.
			edit: func(b *fixture) {
				old := b.Names("Deployment", "")[0]
				b.Patch("BlueGreen", "storefront", "spec: {template: {metadata: {labels: {colour: green}}}}")
				b.runOnce()
				b.rollOut(slices.DeleteFunc(b.Names("Deployment", ""), func(name string) bool { return name == old })[0])
			},
			texts: []string{"change Service NS/storefront", "scaleDownAt"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rules := "rules/" + name + ".yaml"
			b := newFixture(t, rules)
			if life.prepare != nil {
				b.use(rules, life.prepare(b)...)
			}
			b.ApplyFile("examples/" + name + "/sample.yaml")
			b.has(b.predicts(), "\ncreate ")
			life.edit(b)
			b.has(b.predicts(), life.texts...)
		})
	}
}

func TestDiffPredictsFinalizerSteps(t *testing.T) {
	t.Parallel()
	const name = "postgres-nightly-backup"
	b := newFixture(t, "rules/backup-policy.yaml")
	b.ApplyFile("examples/backup-policy/setup.yaml", "examples/backup-policy/sample.yaml")
	b.runOnce()
	b.Delete("BackupPolicy", name)
	parts := parseDiff(b.preview(1, "diff").Stdout)
	if len(parts) != 3 || parts[0].verb != "delete" || parts[1].kind != "Job" {
		t.Fatalf("want the CronJob deleted, a Job and a status, got %d parts", len(parts))
	}
	b.runOnce()
	// The plan reaches past the wait for the garbage collector.
	b.Patch("CronJob", name, "metadata: {finalizers: null}")
	b.runOnce()
	for _, p := range parts[:2] {
		b.cameTrue(p, nil)
	}
	b.noDiff()
}
