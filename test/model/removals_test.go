package model

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/test/plane"
)

// removalLog is what is needed to match removals with log lines. A removal is named as in
// model.needed: a child by resource/name, and a route by its path.
type removalLog struct {
	// lines counts the log lines of each removal.
	lines map[string]int
	// excused counts the removals that a kill may have parted from their lines.
	excused map[string]int
	// logRead and callsRead say how much of the process's log and of the calls is accounted for.
	logRead, callsRead int
}

// killWindow is how long before a kill a removal may still lack its line.
const killWindow = time.Second

type removal struct {
	name string
	at   time.Time
}

// removals returns what the audit log and the gateway have seen since the last check.
func (s *simulation) removals() []removal {
	var all []removal
	deleted := func(r plane.Request) bool {
		return r.Verb == "delete" && r.Namespace == s.Namespace && r.Code == http.StatusOK
	}
	for _, request := range s.kindred.Requests().Writes().Where(deleted) {
		all = append(all, removal{request.Resource + "/" + request.Name, request.Time})
	}
	for _, call := range s.gateway.callsFrom(s.removalLog.callsRead) {
		if call.method == http.MethodDelete {
			all = append(all, removal{call.path, call.at})
		}
	}
	return all
}

// readLog counts the new lines about removals, each of which must say whose it is and why.
func (s *simulation) readLog() {
	log := s.kindred.Logs()
	log = log[:strings.LastIndex(log, "\n")+1]
	for text := range strings.Lines(log[s.removalLog.logRead:]) {
		var line struct{ Msg, Rule, Parent, Step, Why, Cause, Child, Request string }
		if json.Unmarshal([]byte(text), &line) != nil || (line.Msg != "deleted" && line.Msg != "undone") {
			continue
		}
		if line.Rule == "" || line.Parent == "" || line.Step == "" || line.Why == "" || line.Cause == "" || line.Child+line.Request == "" {
			s.T.Fatalf("a removal's line is incomplete: %s", text)
		}
		// A route has its parent's name.
		name := line.Parent[strings.LastIndex(line.Parent, "/"):]
		if line.Msg == "deleted" {
			kind, _, _ := strings.Cut(line.Child, " ")
			name = strings.ToLower(kind) + "s" + line.Child[strings.LastIndex(line.Child, "/"):]
		}
		s.removalLog.lines[name]++
	}
	s.removalLog.logRead = len(log)
}

// kill reads the log to its end, as the next start begins another.
func (s *simulation) kill() {
	killed := time.Now()
	s.kindred.Kill()
	s.readLog()
	s.removalLog.logRead = 0
	missing := map[string]int{}
	for _, r := range s.removals() {
		missing[r.name]++
		unlogged := missing[r.name] > s.removalLog.lines[r.name]+s.removalLog.excused[r.name]
		if unlogged && killed.Sub(r.at) < killWindow {
			s.removalLog.excused[r.name]++
		}
	}
}

// checkRemovals demands a cause and a log line of every deletion and undo since the last check.
// There is no cause for removing what has been needed all that time.
func (s *simulation) checkRemovals(always map[string]bool) {
	counts := map[string]int{}
	for _, r := range s.removals() {
		if always[r.name] {
			s.T.Fatalf("%s was removed at %s, though it was needed all along", r.name, r.at.Format(time.StampMilli))
		}
		counts[r.name]++
		s.counts["removals checked"]++
	}
	s.Eventually("a log line for each removal", func() error {
		s.readLog()
		for name, count := range counts {
			if lines := s.removalLog.lines[name]; lines+s.removalLog.excused[name] < count {
				return fmt.Errorf("%s was removed %d times, and has %d lines", name, count, lines)
			}
		}
		return nil
	})
	s.kindred.Mark()
	s.removalLog.callsRead = len(s.gateway.callsFrom(0))
	clear(s.removalLog.lines)
	clear(s.removalLog.excused)
}

// children returns those of all parents.
func (s *simulation) children() []object.Object {
	return append(s.List("ConfigMap", object.LabelRule), s.List("Secret", object.LabelRule)...)
}
