//go:build unix

package engine_test

import (
	"fmt"
	"os"
	"testing"
)

func plugIn(t *testing.T, exec string) *scene {
	t.Helper()
	return newScene(t, "steps: [{id: made, exec: {"+exec+"}}]\nstatus: {made: '${made}'}").pass("{text: '$(date); ${self}'}")
}

func TestAPlugInGetsJSONAndGivesDocuments(t *testing.T) {
	plugIn(t, `command: [cat], input: "${self.spec}"`).status("{made: [{text: '$(date); ${self}'}]}")
	plugIn(t, `command: [printf, 'a: 1\n---\nb: [2]\n']`).status("{made: [{a: 1}, {b: [2]}]}")
	plugIn(t, `command: [printf, '{"a": 1}\n{"b": 2}']`).status("{made: [{a: 1}, {b: 2}]}")
	plugIn(t, `command: ["true"]`).status("{made: []}")
}

func TestAPlugInHasNoShellAndOnlyPathAndHome(t *testing.T) {
	t.Setenv("KINDRED_TEST_SECRET", "x")
	plugIn(t, `command: [echo, 'a: $HOME *; b']`).status("{made: [{a: '$HOME *; b'}]}")
	plugIn(t, `command: [env]`).status(fmt.Sprintf("{made: [%q]}", "PATH="+os.Getenv("PATH")+" HOME="+os.Getenv("HOME")))
}

func TestAPlugInThatMisbehavesFailsItsStep(t *testing.T) {
	for exec, want := range map[string][]string{
		`command: [sh, -c, 'echo sorry >&2; exit 3']`:          {"exit status 3", "sorry"},
		`command: [sh, -c, 'sleep 600 & wait'], timeout: 50ms`: {"timeout of 50ms"},
		`command: [echo, '{"a": ']`:                            {"malformed"},
		`command: [./no-such-program]`:                         {"no-such-program"},
		`command: ["yes"]`:                                     {"limit of 8 MiB"},
	} {
		plugIn(t, exec).states("made=failed").says(want...)
	}
}
