package object

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Hidden stands in for a Secret's value.
const Hidden = "***"

// shortestSecret is the length below which hiding a value would garble every
// message and protect nothing.
const shortestSecret = 4

// IsSecret reports whether kind is Secret.
func IsSecret(kind schema.GroupKind) bool { return kind == schema.GroupKind{Kind: "Secret"} }

// Redactor hides the values of the Secrets that it was shown. The zero value is ready to use.
type Redactor struct {
	// values holds those that Scrub has yet to spell out: most passes have nothing to say.
	values []string
	// learnt holds the values of `data` that it has seen, as a loop can show it thousands of copies of one Secret.
	learnt map[string]bool
	// forms holds each spelling, and lengths their lengths, in order, by how they begin.
	forms   map[string]bool
	lengths map[string][]int
}

// Learn notes o's values if it is a Secret.
func (r *Redactor) Learn(o Object) {
	if o["kind"] != "Secret" || o["apiVersion"] != "v1" {
		return
	}
	for _, value := range o.Map("data") {
		text := textOf(value)
		if r.learnt[text] {
			continue
		}
		if r.learnt == nil {
			r.learnt = map[string]bool{}
		}
		r.learnt[text] = true
		// A value that is not valid base64 is still somebody's secret.
		decoded, _ := base64.StdEncoding.DecodeString(text)
		r.Hide(text)
		r.Hide(string(decoded))
	}
	for _, value := range o.Map("stringData") {
		r.Hide(textOf(value))
	}
}

// textOf also spells a number, which is what a password of digits is when it lacks its quotes.
func textOf(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case int64, float64:
		return fmt.Sprint(value)
	}
	return ""
}

// Hide notes one value.
func (r *Redactor) Hide(value string) {
	if len(value) >= shortestSecret {
		r.values = append(r.values, value)
	}
}

// Scrub returns text without the values: plain, quoted, escaped, in base64 or line by line.
func (r *Redactor) Scrub(text string) string {
	if r == nil || len(r.values)+len(r.forms) == 0 || text == "" {
		return text
	}
	r.spellOut()
	var out strings.Builder
	for text != "" {
		if n := r.longestForm(text); n > 0 {
			out.WriteString(Hidden)
			text = text[n:]
		} else {
			out.WriteByte(text[0])
			text = text[1:]
		}
	}
	return out.String()
}

func (r *Redactor) spellOut() {
	if r.forms == nil {
		r.forms, r.lengths = map[string]bool{}, map[string][]int{}
	}
	for _, value := range r.values {
		for _, form := range spellings(value) {
			start := form[:shortestSecret]
			if i, known := slices.BinarySearch(r.lengths[start], len(form)); !known {
				r.lengths[start] = slices.Insert(r.lengths[start], i, len(form))
			}
			r.forms[form] = true
		}
	}
	r.values = nil
}

// longestForm returns the length of the spelling that text begins with, or 0.
// It takes the longest, so that no value is left half hidden by one that it contains.
func (r *Redactor) longestForm(text string) int {
	for _, n := range slices.Backward(r.lengths[text[:min(len(text), shortestSecret)]]) {
		if n <= len(text) && r.forms[text[:n]] {
			return n
		}
	}
	return 0
}

// spellings returns the forms in which value may turn up in a message.
func spellings(value string) []string {
	quoted := strconv.Quote(value)
	encoded, _ := json.Marshal(value) // A string always encodes.
	forms := []string{
		value, quoted[1 : len(quoted)-1], string(encoded[1 : len(encoded)-1]),
		base64.StdEncoding.EncodeToString([]byte(value)), url.PathEscape(value), url.QueryEscape(value),
	}
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		if len(line) >= shortestSecret {
			forms = append(forms, line)
		}
	}
	return forms
}

// ScrubValue returns a copy of a JSON value with every string in it scrubbed.
func (r *Redactor) ScrubValue(value any) any {
	switch v := value.(type) {
	case string:
		return r.Scrub(v)
	case Object:
		return r.ScrubValue(map[string]any(v))
	case map[string]any:
		fields := make(map[string]any, len(v))
		for key, item := range v {
			fields[key] = r.ScrubValue(item)
		}
		return fields
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = r.ScrubValue(item)
		}
		return items
	}
	return value
}
