package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"yamtam.io/kindred/internal/object"
)

const (
	schemaFile       = "values.schema.json"
	apiVersionsField = "APIVersions"
	// chanceRuns is how often a chart is rendered again whose random choices may be among a few.
	chanceRuns = 8
)

// Refusal says why the output of a chart is not used. It quotes no value.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Render returns the manifests as a `helm` step does. Output with hooks, or that differs from run to run, is a Refusal.
func (c *Chart) Render(ctx context.Context, release Release) ([]object.Object, error) {
	if err := release.check(func(text string) string { return text }); err != nil {
		return nil, err
	}
	return newRenderer(c).render(ctx, release)
}

// renderer is a chart that is ready for Helm.
type renderer struct {
	archive []byte
	// later is the archive with templates whose clock is ahead.
	later []byte
	// mayTellTime is set if a file that `tpl` could be given reads the clock.
	mayTellTime bool
	// mayChoose is set if a template makes a random choice that could come out the same twice.
	mayChoose   bool
	asksForAPIs bool
}

var (
	templateFile = regexp.MustCompile(`^(charts/[^/]+/)*templates/`)
	clockCall    = regexp.MustCompile(`\{\{[^}]*\b(now|ago)\b`)
	choiceCall   = regexp.MustCompile(`\{\{[^}]*\b(randInt|shuffle|rand[A-Za-z]+ [12])\b`)
)

func newRenderer(c *Chart) *renderer {
	r := &renderer{}
	offline := &Chart{Files: maps.Clone(c.Files)}
	shifted := map[string][]byte{}
	for name, data := range c.Files {
		r.asksForAPIs = r.asksForAPIs || bytes.Contains(data, []byte(apiVersionsField))
		switch {
		case path.Base(name) == schemaFile:
			offline.Files[name] = withoutRemoteReferences(data)
		case !templateFile.MatchString(name):
			r.mayTellTime = r.mayTellTime || (path.Ext(name) != ".md" && clockCall.Match(data))
		default:
			r.mayChoose = r.mayChoose || choiceCall.Match(data)
			if later := shiftClock(data); !bytes.Equal(later, data) {
				shifted[name] = later
			}
		}
	}
	r.archive = offline.Archive()
	r.later = r.archive
	if len(shifted) > 0 {
		maps.Copy(offline.Files, shifted)
		r.later = offline.Archive()
	}
	return r
}

// render runs Helm at least twice. That needs no memory of earlier output, so it holds after a restart and for new values.
func (r *renderer) render(ctx context.Context, release Release) ([]object.Object, error) {
	first, err := renderOnce(ctx, r.archive, release)
	if err != nil {
		return nil, err
	}
	values, err := encodeValues(release.Values)
	if err != nil {
		return nil, err
	}
	// Such text may also be meant for another program, so it cannot be rewritten. The real clock has to move.
	if r.mayTellTime || clockCall.Match(values) {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	runs := 1
	if r.mayChoose || choiceCall.Match(values) {
		runs = chanceRuns
	}
	for range runs {
		again, err := renderOnce(ctx, r.later, release)
		if err != nil {
			return nil, err
		}
		if varying := differences(first, again); len(varying) > 0 {
			return nil, Refusal("the chart's output differs from run to run, in " + listed(varying) + "; set the value that the chart otherwise makes up")
		}
	}
	return first, nil
}

func renderOnce(ctx context.Context, archive []byte, release Release) ([]object.Object, error) {
	output, err := template(ctx, archive, release)
	if err != nil {
		return nil, err
	}
	manifests, hooks, err := parseOutput(output)
	if err == nil && len(hooks) > 0 && !release.SkipsHooks {
		return nil, Refusal("the chart has hooks, which kindred does not run: " + listed(hooks) + "; add `hooks: skip` if it works without them")
	}
	return manifests, err
}

func listed(items []string) string {
	const most = 5
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// differences names the fields in which two outputs differ.
func differences(first, second []object.Object) (found []string) {
	if len(first) != len(second) {
		return []string{"the number of objects"}
	}
	for i, o := range first {
		for _, field := range differentFields("", map[string]any(o), map[string]any(second[i])) {
			found = append(found, strings.TrimPrefix(field, ".")+" of "+title(o))
		}
	}
	return found
}

func differentFields(at string, a, b any) (fields []string) {
	if object.Equal(a, b) {
		return nil
	}
	switch a := a.(type) {
	case map[string]any:
		other, _ := b.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(a)) {
			fields = append(fields, differentFields(at+"."+key, a[key], other[key])...)
		}
	case []any:
		other, _ := b.([]any)
		for i := range min(len(a), len(other)) {
			fields = append(fields, differentFields(fmt.Sprintf("%s[%d]", at, i), a[i], other[i])...)
		}
	}
	if len(fields) == 0 {
		return []string{at}
	}
	return fields
}

// withoutRemoteReferences returns a schema of values without what Helm would fetch. Any value passes in those places.
func withoutRemoteReferences(schema []byte) []byte {
	var root any
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(schema, []byte("\ufeff"))))
	decoder.UseNumber()
	if decoder.Decode(&root) != nil {
		return schema
	}
	dropRemoteReferences(root)
	local, _ := json.Marshal(root) // It has just been decoded.
	return local
}

// knownDraft matches the versions of JSON Schema that Helm has built in.
var knownDraft = regexp.MustCompile(`^https?://json-schema\.org/(draft-0[467]/|draft/20(19-09|20-12)/)?schema#?$`)

func dropRemoteReferences(value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			dropRemoteReferences(item)
		}
	case map[string]any:
		for key, item := range v {
			text, isText := item.(string)
			isReference := key == "$ref" || key == "$dynamicRef" || key == "$recursiveRef"
			if isText && ((isReference && !strings.HasPrefix(text, "#")) || (key == "$schema" && !knownDraft.MatchString(text))) {
				delete(v, key)
			}
			dropRemoteReferences(item)
		}
	}
}
