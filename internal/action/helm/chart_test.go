package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/source"
)

const chartYAML = "{apiVersion: v2, name: web, version: 1.0.0}"

// WriteFiles fills a new folder. A text that starts with -> makes a link.
func WriteFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		file := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(file), 0o700)
		if target, isLink := strings.CutPrefix(text, "->"); err == nil && isLink {
			err = os.Symlink(target, file)
		} else if err == nil {
			err = os.WriteFile(file, []byte(text), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func archiveOf(headers ...tar.Header) string {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	entries := tar.NewWriter(zipped)
	for _, header := range headers {
		_ = entries.WriteHeader(&header)
	}
	_ = entries.Close()
	_ = zipped.Close()
	return data.String()
}

func TestAFolderAndItsArchiveAreOneChart(t *testing.T) {
	t.Parallel()
	sub := &Chart{Files: map[string][]byte{"Chart.yaml": []byte("name: db")}}
	dir := WriteFiles(t, map[string]string{
		"shared/a.yaml": "a", "web/Chart.yaml": chartYAML, "web/.helmignore": "# notes\n*.bak\nci/\n/top\ndocs/*.md\n",
		"web/templates": "->../shared", "shared/.a.yaml.swp": "", "shared/a.bak": "->nowhere", "web/ci/values.yaml": "", "web/top": "",
		"web/docs/top": "", "web/docs/ci": "", "web/docs/a.md": "", "web/.git/HEAD": "", "web/charts/db-1.tgz": string(sub.Archive()),
	})
	chart, err := Read(filepath.Join(dir, "web"))
	if err != nil {
		t.Fatal(err)
	}
	want := []string{".helmignore", "Chart.yaml", "charts/db-1/Chart.yaml", "docs/ci", "docs/top", "templates/a.yaml"}
	if got := slices.Sorted(maps.Keys(chart.Files)); !slices.Equal(got, want) {
		t.Errorf("the chart holds %q", got)
	}
	packed, err := Read(filepath.Join(WriteFiles(t, map[string]string{"web.tgz": string(chart.Archive())}), "web.tgz"))
	if err != nil || packed.Digest() != chart.Digest() || !bytes.Equal(packed.Archive(), chart.Archive()) {
		t.Errorf("its archive is another chart: %v", err)
	}
}

// Revisions are made from the digest. This one is the SHA-256 of a, NUL, 1, NUL and b.
func TestTheDigestNeverChanges(t *testing.T) {
	t.Parallel()
	if got := (&Chart{Files: map[string][]byte{"a": []byte("b")}}).Digest(); got != "a3bd839132d2cad9ed7c8f563c62ca44b529bf79e6ed40d4a9a9554402a32c84" {
		t.Errorf("the digest is %s", got)
	}
}

func TestWhatIsNoChartIsRefused(t *testing.T) {
	t.Parallel()
	for want, files := range map[string]map[string]string{
		"no such file":                     {},
		"has no Chart.yaml":                {"web/values.yaml": ""},
		"neither a folder nor an archive":  {"web": "text"},
		"a link to a folder that holds it": {"web/Chart.yaml": chartYAML, "web/files/all": "->.."},
		".helmignore:2: ":                  {"web/Chart.yaml": chartYAML, "web/.helmignore": "a\n**/b"},
		`"web/../../a" is not a plain`:     {"web": archiveOf(tar.Header{Name: "web/../../a"})},
		`"web/a" is not a plain`:           {"web": archiveOf(tar.Header{Name: "web/a", Typeflag: tar.TypeSymlink, Linkname: "b"})},
		"over the limit of 64 MiB":         {"web": archiveOf(tar.Header{Name: "web/a", Size: maxSize + 1})},
	} {
		if _, err := Read(filepath.Join(WriteFiles(t, files), "web")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestTheStampFollowsTheChartOfABrokenRule(t *testing.T) {
	t.Parallel()
	dir := WriteFiles(t, map[string]string{"web/.helmignore": "*.bak"})
	rules := []source.File{{Name: filepath.Join(dir, "rule.yaml"), Data: []byte("spec: {steps: [{helm: {chart: web}}]}")}}
	for _, edit := range []struct {
		file   string
		counts bool
	}{{"Chart.yaml", true}, {"values.bak", false}, {"values.yaml", true}} {
		before := Stamp(rules)
		if err := os.WriteFile(filepath.Join(dir, "web", edit.file), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if changed := Stamp(rules) != before; changed != edit.counts {
			t.Errorf("after %s, the stamp has changed: %v", edit.file, changed)
		}
	}
}

func TestOnlyCallsOfNowAreShifted(t *testing.T) {
	t.Parallel()
	const text = `now {{ .now }} {{ "now" }} {{/* now */}} {{ $now := NOW }}{{ define "a" }}{{ if 1 }}{{ else }}{{ NOW.Year }}{{ end }}{{ end }}` +
		`{{ template "a" }}{{ range list (NOW | date "2006") }}{{ with NOW }}{{ template "a" NOW }}{{ end }}{{ end }}`
	if got := shiftClock([]byte(strings.ReplaceAll(text, "NOW", "now"))); string(got) != strings.ReplaceAll(text, "NOW", later) {
		t.Errorf("got %s", got)
	}
}

func FuzzChartAndOutput(f *testing.F) {
	f.Add([]byte(archiveOf(tar.Header{Name: "web/charts/a.tgz"})))
	f.Add([]byte("---\n# Source: a/crds/a.yaml\n{kind: List, items: [{apiVersion: v1, kind: A, metadata: {name: a, annotations: 1}}]}"))
	f.Add([]byte(`{{ now | date "2006" }}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		shiftClock(data)
		withoutRemoteReferences(data)
		_, _, _ = parseOutput(data)
		if chart, err := Unpack(data); err == nil {
			if again, err := Unpack(chart.Archive()); err != nil || again.Digest() != chart.Digest() {
				t.Errorf("packing changes the chart: %v", err)
			}
		}
	})
}
