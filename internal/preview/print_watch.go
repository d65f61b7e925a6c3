package preview

import (
	"encoding/json"
	"fmt"
	"strings"

	"yamtam.io/kindred/internal/engine"
)

// The most of one change that a watch shows to people. `kindred diff` and JSON show all.
const (
	maxFields = 12
	maxValue  = 72
)

// Event returns an event's line, with its plan in brief below.
func (p Printer) Event(e Event) string {
	var out strings.Builder
	shade := map[EventType]colour{Added: green, Modified: yellow, Deleted: red, Replanned: cyan}[e.Type]
	p.line(&out, "", "    ", span{shade, string(e.Type)}, span{bold, " " + e.Parent.String()}, span{faint, " (rule " + e.Rule + ")"})
	plan := e.Plan
	if plan == nil {
		return out.String()
	}
	for _, c := range plan.Changes {
		p.line(&out, "  ", "    ", c.headline()...)
		fields := c.Fields()
		for _, f := range fields[:min(len(fields), maxFields)] {
			p.line(&out, "    ", "      ", f.spans()...)
		}
		if len(fields) > maxFields {
			p.line(&out, "    ", "      ", span{faint, fmt.Sprintf("and %d more", len(fields)-maxFields)})
		}
	}
	for _, request := range plan.Requests {
		p.line(&out, "  ", "    ", request.headline()...)
	}
	p.events(&out, "  ", plan)
	for _, warning := range plan.Warnings {
		p.line(&out, "  ", "    ", span{yellow, "warning:"}, span{none, " " + warning})
	}
	for _, failure := range plan.Failures {
		p.line(&out, "  ", "    ", span{red, "failed:"}, span{none, " " + failure})
	}
	switch {
	case len(plan.Failures) > 0:
	case plan.State != engine.Ready:
		p.line(&out, "  ", "    ", span{colourOf(plan.State), string(plan.State)}, span{none, after(": ", plan.Message)})
	case plan.IsEmpty():
		p.line(&out, "  ", "    ", span{faint, "nothing to do"})
	}
	return out.String()
}

func (f Field) spans() []span {
	switch {
	case f.Before == nil:
		return []span{{none, "+ " + f.Path + ":"}, {green, " " + brief(f.After)}}
	case f.After == nil:
		return []span{{none, "- " + f.Path + ":"}, {red, " " + brief(f.Before)}}
	}
	return []span{{none, "~ " + f.Path + ":"}, {red, " " + brief(f.Before)}, {none, " ->"}, {green, " " + brief(f.After)}}
}

func brief(value any) string {
	text := []rune(strings.TrimSpace(encode(value)))
	if len(text) > maxValue {
		return string(text[:maxValue-3]) + "..."
	}
	return string(text)
}

// encode returns one line of JSON.
func encode(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Plans hold only JSON.
	return out.String()
}

// The types below are the format of `watch -o json`, which scripts read.

type reference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

type changeSummary struct {
	Action Verb `json:"action"`
	reference
	Fields []Field `json:"fields,omitempty"`
	Local  string  `json:"local,omitempty"`
}

type eventSummary struct {
	Type    string `json:"type"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type planSummary struct {
	State    engine.State    `json:"state"`
	Message  string          `json:"message,omitempty"`
	Changes  []changeSummary `json:"changes"`
	Requests []Request       `json:"requests,omitempty"`
	Events   []eventSummary  `json:"events,omitempty"`
	Failures []string        `json:"failures,omitempty"`
	Warnings []string        `json:"warnings,omitempty"`
}

func summarize(plan *Plan) *planSummary {
	if plan == nil {
		return nil
	}
	s := &planSummary{
		State: plan.State, Message: plan.Message, Changes: []changeSummary{},
		Requests: plan.Requests, Failures: plan.Failures, Warnings: plan.Warnings,
	}
	for _, c := range plan.Changes {
		s.Changes = append(s.Changes, changeSummary{c.Verb, reference{c.APIVersion, c.ID.Kind, c.ID.Namespace, c.ID.Name}, c.Fields(), c.Local})
	}
	for _, event := range plan.Events {
		s.Events = append(s.Events, eventSummary(event))
	}
	return s
}

// JSON returns the event as one line.
func (e Event) JSON() string {
	return encode(struct {
		Type EventType `json:"type"`
		Rule string    `json:"rule"`
		reference
		ResourceVersion string       `json:"resourceVersion,omitempty"`
		Plan            *planSummary `json:"plan,omitempty"`
	}{e.Type, e.Rule, reference{e.APIVersion, e.Parent.Kind, e.Parent.Namespace, e.Parent.Name}, e.ResourceVersion, summarize(e.Plan)})
}
