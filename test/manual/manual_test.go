// Package manual runs what the README and the language's pages show.
package manual

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/action/builtin"
	"yamtam.io/kindred/internal/cli"
	"yamtam.io/kindred/test/harness"
	"yamtam.io/kindred/test/manual/count"
)

var suite = harness.New(harness.Options{CRDs: []string{"testdata/crd.yaml"}})

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }

const root = "../../"

// blocks returns a page's fenced blocks with that label.
func blocks(t *testing.T, page, label string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?ms)^```"+label+"\n(.*?)^```$").FindAllStringSubmatch(harness.ReadFile(t, root+page), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("%s has no block of %s", page, label)
	}
	return found
}

// whole makes a rule for Sites of a block that shows only some keys of its spec.
func whole(block string) string {
	if strings.HasPrefix(block, "apiVersion:") {
		return block
	}
	return "apiVersion: kindred.yamtam.io/v1\nkind: Rule\nmetadata: {name: shown}\nspec:\n  watch: {apiVersion: web.example.com/v1, kind: Site}\n  " +
		strings.ReplaceAll(block, "\n", "\n  ")
}

// kindred runs a command of a build that has the manual's own action too.
func kindred(t *testing.T, rule string, args ...string) string {
	t.Helper()
	var out, log bytes.Buffer
	streams := cli.Streams{In: strings.NewReader(rule), Out: &out, Err: &log}
	if code := cli.Execute(t.Context(), append(args, "--rules=-", "--allow-exec"), streams, append(builtin.Actions(), count.Type())); code != 0 {
		t.Fatalf("kindred %s exits %d:\n%s%s\nThe rule:\n%s", args[0], code, &out, &log, rule)
	}
	return out.String()
}

func TestEveryRuleShownIsValidAndRenders(t *testing.T) {
	t.Parallel()
	crds := []string{"--crd=testdata/crd.yaml", "--crd=" + root + "examples/crd-resource/crd.yaml"}
	for _, page := range []string{"docs/rules.md", "docs/expressions.md", "docs/actions.md"} {
		t.Run(page, func(t *testing.T) {
			for _, block := range blocks(t, page, "yaml") {
				kindred(t, whole(block), append([]string{"validate"}, crds...)...)
				render := append([]string{"render", "-f=testdata/site.yaml", "-f=" + root + "examples/crd-resource/sample.yaml"}, crds...)
				if out := kindred(t, whole(block), render...); out == "" && strings.Contains(block, "apply:") {
					t.Errorf("nothing comes of:\n%s", block)
				}
				if strings.Contains(block, "finalizer:") {
					render[1] = "-f=testdata/deleted.yaml"
					if out := kindred(t, whole(block), render...); !strings.Contains(out, "kind: Job") {
						t.Errorf("the finalizer makes no Job:\n%s", out)
					}
				}
			}
		})
	}
}

func TestAnActionFromOutsideTheEngineWorksInEveryWorld(t *testing.T) {
	t.Parallel()
	if blocks(t, "docs/extending.md", "go")[0] != harness.ReadFile(t, root+"test/manual/count/count.go") {
		t.Error("docs/extending.md does not show count.go as it is")
	}
	e, rule := suite.Env(t), whole(blocks(t, "docs/extending.md", "yaml count")[0])
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: one}}"
	kindred(t, rule, "validate", "--crd=testdata/crd.yaml")
	if out := kindred(t, rule, "render", "-f=testdata/site.yaml", "--status", "--observed", e.File("secret.yaml", secret)); !strings.Contains(out, "secrets: 1") {
		t.Errorf("render gives:\n%s", out)
	}
	e.ApplyFile("testdata/site.yaml")
	e.Apply(secret)
	kindred(t, rule, "run", "--once", "--kubeconfig", e.Plane.Kubeconfig, "-n", e.Namespace, "--state-namespace", e.Namespace,
		"--metrics-bind-address=0", "--health-probe-bind-address=0")
	e.Expect("Site", "shop", harness.Has("status: {secrets: 1}"))
}

func TestEveryGuaranteeNamesTestsThatExist(t *testing.T) {
	t.Parallel()
	rows := regexp.MustCompile("(?m)\\| `([a-z0-9/]+)` \\| `(.+)` \\|$").FindAllStringSubmatch(harness.ReadFile(t, root+"docs/guarantees.md"), -1)
	if len(rows) == 0 {
		t.Fatal("the table has no rows")
	}
	for _, row := range rows {
		files, _ := filepath.Glob(root + row[1] + "/*_test.go")
		for name := range strings.SplitSeq(row[2], `\|`) {
			named := regexp.MustCompile(`(?m)^func Test\w*` + name)
			if !slices.ContainsFunc(files, func(file string) bool { return named.MatchString(harness.ReadFile(t, file)) }) {
				t.Errorf("no test in %s matches %s", row[1], name)
			}
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages, _ := filepath.Glob(root + "docs/*.md")
	examples, _ := filepath.Glob(root + "examples/*/README.md")
	for _, page := range append(append(pages, examples...), root+"README.md") {
		page = strings.TrimPrefix(page, root)
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(prose(t, page), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(root + target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
}

func TestTheFrontPageListsEveryPage(t *testing.T) {
	t.Parallel()
	front := harness.ReadFile(t, root+"docs/README.md")
	pages, _ := filepath.Glob(root + "docs/*.md")
	for _, page := range pages {
		if name := filepath.Base(page); name != "README.md" && !strings.Contains(front, "]("+name+")") {
			t.Errorf("docs/README.md has no link to %s", name)
		}
	}
}

// prose returns a page without its fenced blocks, whose lines can look like links and headings.
func prose(t *testing.T, page string) string {
	t.Helper()
	return regexp.MustCompile("(?ms)^```.*?^```$").ReplaceAllString(harness.ReadFile(t, root+page), "")
}

// anchors returns the anchors that GitHub gives a page's headings.
func anchors(t *testing.T, page string) (found []string) {
	t.Helper()
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(prose(t, page), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		found = append(found, strings.ReplaceAll(words, " ", "-"))
	}
	return found
}
