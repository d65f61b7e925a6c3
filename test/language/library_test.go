package language

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"yamtam.io/kindred/test/fault"
	"yamtam.io/kindred/test/harness"
)

// librariesOfTheManual returns the library and the rule that its page starts with.
func librariesOfTheManual(t *testing.T) (library, rule string) {
	page, err := os.ReadFile("../../docs/libraries.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, 2)
	return string(blocks[0][1]), string(blocks[1][1])
}

func TestAnEditOfALibraryReachesItsUsersAndIsStoredWithThem(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	library, rule := librariesOfTheManual(t)
	path := e.File("std.yaml", library)
	site := func(name string) {
		e.Apply(`{apiVersion: web.example.com/v1, kind: Site, metadata: {name: ` + name + `, labels: {team: shop}}, spec: {}}`)
	}
	labelled := func(name, key string) harness.Check {
		return harness.Has(fmt.Sprintf("metadata: {labels: {app.kubernetes.io/instance: %s, %s: shop}}", name, key))
	}
	site("one")
	k := e.Start(harness.Operator{Text: rule, Rules: []string{path}, Flags: []string{"--keep-last-good"}})
	e.Wait("ConfigMap", "one", labelled("one", "team"))
	// Only the library reads this label.
	e.Patch("Site", "one", "metadata: {labels: {team: bank}}")
	e.Wait("ConfigMap", "one", harness.Has("metadata: {labels: {team: bank}}"))
	site("one")

	edited := strings.Replace(library, " team: ", " owner: ", 1)
	harness.WriteFile(t, path, edited)
	e.Wait("ConfigMap", "one", labelled("one", "owner"))
	k.Settle()

	k.Stop()
	harness.WriteFile(t, path, strings.Replace(edited, "owner.metadata.name", "self.metadata.name", 1))
	site("two")
	k.Start()
	k.WaitLog("`self` is not an argument of `std.name`")
	e.Wait("ConfigMap", "two", labelled("two", "owner"))
}

func TestARecordedUndoNeedsItsLibraryNoLonger(t *testing.T) {
	t.Parallel()
	e := suite.Env(t)
	var kindred atomic.Pointer[harness.Kindred]
	started, killed := make(chan struct{}), make(chan struct{})
	boards := &fault.Boards{BeforeAnswer: func(r *http.Request, isRepeat bool) {
		if r.Method == http.MethodPost && !isRepeat {
			<-started
			kindred.Load().Kill()
			close(killed)
		}
	}}
	plain := boardRule(boards.Serve(t.Cleanup), "")
	text := strings.NewReplacer("${result.id}", "${api.path(result)}", "  steps:", "  imports: [api]\n  steps:").Replace(plain) +
		`---
{apiVersion: kindred.yamtam.io/v1, kind: Library, metadata: {name: api}, spec: {templates: {
  id: {args: [board], value: "${board.id}"}, path: {args: [board], value: "${api.id(board)}"}}}}
`
	k := e.Start(harness.Operator{Text: text})
	kindred.Store(k)
	close(started)
	e.Apply(`{apiVersion: cases.test/v1, kind: Thing, metadata: {name: a}, spec: {title: first}}`)
	e.Eventually("the kill before the answer", func() error {
		select {
		case <-killed:
			return nil
		default:
			return fmt.Errorf("the boards are %v", boards.Titles())
		}
	})

	withoutStep, _, _ := strings.Cut(plain, "  status:")
	k.SetRules(withoutStep)
	k.Start()
	e.Eventually("the undo", func() error {
		if titles := boards.Titles(); len(titles) > 0 {
			return fmt.Errorf("the boards are %v", titles)
		}
		return nil
	})
}
