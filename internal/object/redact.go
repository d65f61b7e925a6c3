package object

import (
	"cmp"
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
	values   []string
	replacer *strings.Replacer
}

// Learn notes o's values if it is a Secret.
func (r *Redactor) Learn(o Object) {
	if o["kind"] != "Secret" || o["apiVersion"] != "v1" {
		return
	}
	for _, value := range o.Map("data") {
		// A value that is not valid base64 is still somebody's secret.
		decoded, _ := base64.StdEncoding.DecodeString(textOf(value))
		r.Hide(textOf(value))
		r.Hide(string(decoded))
	}
	for _, value := range o.Map("stringData") {
		r.Hide(textOf(value))
	}
}

// textOf also spells a number, which is what a password of digits is when it lacks its quotes.
func textOf(value any) string {
	switch value.(type) {
	case string, int64, float64:
		return fmt.Sprint(value)
	}
	return ""
}

// Hide notes one value.
func (r *Redactor) Hide(value string) {
	if len(value) >= shortestSecret {
		r.values, r.replacer = append(r.values, value), nil
	}
}

// Scrub returns text without the values: plain, quoted, escaped, in base64 or line by line.
func (r *Redactor) Scrub(text string) string {
	if r == nil || len(r.values) == 0 || text == "" {
		return text
	}
	if r.replacer == nil {
		var forms []string
		for _, value := range r.values {
			forms = append(forms, spellings(value)...)
		}
		// Longest first, so that no value is left half hidden by one that it contains.
		slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
		var pairs []string
		for _, form := range slices.Compact(forms) {
			pairs = append(pairs, form, Hidden)
		}
		r.replacer = strings.NewReplacer(pairs...)
	}
	return r.replacer.Replace(text)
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
		if line = strings.TrimSpace(line); len(line) >= shortestSecret {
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
