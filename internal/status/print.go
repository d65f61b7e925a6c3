package status

import (
	"cmp"
	"fmt"
	"strings"

	"yamtam.io/kindred/internal/engine"
	"yamtam.io/kindred/internal/state"
)

// Text returns the report for people to read.
func (r Report) Text() string {
	blocks := make([]string, len(r.Rules))
	for i, s := range r.Rules {
		blocks[i] = s.text()
	}
	return strings.Join(blocks, "\n")
}

func (s Rule) text() string {
	const labelWidth = 12
	out := "rule " + s.Name + "\n"
	line := func(label, text string) {
		if text != "" {
			out += fmt.Sprintf("  %-*s%s\n", labelWidth, label, strings.ReplaceAll(text, "\n", "\n  "+strings.Repeat(" ", labelWidth)))
		}
	}
	line("kind", s.Kind)
	if c := s.Ready; c != nil {
		line("ready", strings.TrimSuffix(c.Status+" ("+c.Reason+"): "+c.Message, ": "))
	}
	line("revision", cmp.Or(s.Revision, "unknown"))
	if s.Unloaded {
		line("unloaded", "the rule is no longer in the files or the cluster; to clean up after it, run kindred release "+s.Name+"")
	}
	if s.Suspended {
		line("suspended", "spec.suspend is set, so the rule does nothing")
	}
	line("parents", parentsText(s.Parents))
	if r := s.Rollout; r != nil {
		sides := ""
		if r.Old+r.New > 0 {
			sides = fmt.Sprintf(": %d on the old revision, %d on the new", r.Old, r.New)
		}
		line("rollout", "from "+r.From+" to "+r.To+sides)
		line("halted", r.Halted)
		if len(r.WaitingFor) > 0 {
			line("waiting", "for shard "+strings.Join(r.WaitingFor, ", ")+" to load and plan the change")
		}
	}
	if h := s.Held; h != nil {
		line("held", fmt.Sprintf("it would remove %s, and maxDeletions is %d\nto let it pass, set rollout.approve: %s", state.DescribeRemovals(h.Removals), h.MaxDeletions, h.Approve))
	}
	line("load error", s.LoadError)
	for _, note := range s.Notes {
		line("note", note)
	}
	return out
}

func parentsText(counts map[engine.State]int) string {
	if counts == nil {
		return "unknown"
	}
	var parts []string
	for _, state := range [...]engine.State{engine.Ready, engine.Waiting, engine.Failed, engine.Paused, engine.Deleting, unknown} {
		if n := counts[state]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, state))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}
