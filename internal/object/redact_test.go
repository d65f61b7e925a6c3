package object_test

import (
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
)

func TestRedactor(t *testing.T) {
	var r object.Redactor
	if got := r.Scrub("hunter2"); got != "hunter2" {
		t.Errorf("with nothing learnt: %s", got)
	}
	r.Learn(parse(t, `{apiVersion: v1, kind: ConfigMap, data: {a: public}}`))
	r.Learn(parse(t, `{apiVersion: example.com/v1, kind: Secret, data: {a: public}}`))
	r.Learn(parse(t, `{apiVersion: v1, kind: Secret, data: {a: aHVudGVyMg==, b: "not base64!", empty: ""}}`))
	r.Scrub("what is learnt after a first use counts too")
	r.Learn(parse(t, `
apiVersion: v1
kind: Secret
stringData: {longer: hunter2-and-more, lines: "first line\n  second line\n", odd: "a<b \"c\"/d", digits: 123456, short: e}`))
	for text, want := range map[string]string{
		`public text here`:                   `public text here`,
		`hunter2, aHVudGVyMg==, not base64!`: `***, ***, ***`,
		`hunter2-and-more`:                   `***`,
		`aHVudGVyMi1hbmQtbW9yZQ==`:           `***`,
		`"first line\n  second line\n"`:      `"***"`,
		`near second line`:                   `near ***`,
		`"a<b \"c\"/d"`:                      `"***"`,
		`"a\u003cb \"c\"/d"`:                 `"***"`,
		`/a%3Cb%20%22c%22%2Fd`:               `/***`,
		`?k=a%3Cb+%22c%22%2Fd`:               `?k=***`,
		`expected string, got 123456`:        `expected string, got ***`,
	} {
		if got := r.Scrub(text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}

	const original = `{env: [{value: "pw=hunter2"}], count: 1}`
	o := parse(t, original)
	scrubbed, _ := r.ScrubValue(o).(map[string]any)
	wantObject(t, "scrubbed", scrubbed, `{env: [{value: "pw=***"}], count: 1}`)
	wantObject(t, "the original", o, original)
}

func TestRedactorLearnsASecretOnce(t *testing.T) {
	var r object.Redactor
	secret := object.Object{"apiVersion": "v1", "kind": "Secret", "data": map[string]any{"a": strings.Repeat("eHh4", 1000)}}
	// AllocsPerRun leaves out the first call.
	if allocations := testing.AllocsPerRun(10, func() { r.Learn(secret) }); allocations > 0 {
		t.Errorf("each further copy takes %v allocations", allocations)
	}
}
