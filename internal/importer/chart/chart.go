// Package chart imports a Helm chart: it makes a rule whose parents' spec is the chart's values,
// with a sample and a test. It reads the chart and runs helm, and writes nothing itself.
package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/action/helm"
	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/scaffold"
	"yamtam.io/kindred/internal/source"
)

const (
	sampleName      = "example"
	sampleNamespace = "default"
)

// IsChart reports whether a path is meant as a chart: a folder, its Chart.yaml, or an archive.
func IsChart(location string) bool {
	info, err := os.Stat(location)
	return (err == nil && info.IsDir()) || filepath.Base(location) == "Chart.yaml" ||
		strings.HasSuffix(location, ".tgz") || strings.HasSuffix(location, ".tar.gz")
}

// plan is what the files are written from.
type plan struct {
	// location is where the chart was read, and reference is how the rule names it.
	location, reference string
	files               map[string][]byte
	// name is the rule's, and kind that of its parents.
	name, kind string
	fields     []*field
	kinds      []childKind
	// objects is what the chart gives for the sample, unless failure says why it gives nothing.
	objects []object.Object
	failure error

	skipsHooks, anyNamespace bool
	notes                    source.Problems
}

// Import makes an operator of the chart at location, for the folder dir.
func Import(ctx context.Context, location, dir string) (*scaffold.Result, error) {
	if filepath.Base(location) == "Chart.yaml" {
		location = filepath.Dir(location)
	}
	c, err := helm.Read(location)
	if err != nil {
		return nil, err
	}
	if err := c.Check(ctx); err != nil {
		return nil, fmt.Errorf("the chart %s cannot be rendered: %w", location, err)
	}
	p := &plan{location: location, files: c.Files}
	p.name, p.kind = namesOf(p.document("Chart.yaml").Text("name"))
	copies, err := p.place(dir)
	if err != nil {
		return nil, err
	}
	if err := p.render(ctx, c); err != nil {
		return nil, fmt.Errorf("the chart %s cannot be rendered: %w", location, err)
	}
	p.describeValues()
	p.scanTemplates()
	p.chooseKinds()
	return &scaffold.Result{Rule: p.ruleFile(), Sample: p.sampleFile(), Test: p.testFile(), Others: copies, Notes: p.notes}, nil
}

// place decides how the rule names the chart, and returns the files that put it there.
func (p *plan) place(dir string) (copies []source.File, err error) {
	if _, isInside := within(p.location, dir); isInside {
		return nil, fmt.Errorf("the rule would become a part of the chart %s: give --dir a folder outside it", p.location)
	}
	if relative, isInside := within(dir, p.location); isInside {
		p.reference = "./" + filepath.ToSlash(relative)
		return nil, nil
	}
	folder := "charts/" + p.name
	if info, err := os.Stat(p.location); err == nil && !info.IsDir() {
		p.reference = "./" + folder + ".tgz"
		data, err := os.ReadFile(p.location)
		return []source.File{{Name: folder + ".tgz", Data: data}}, err
	}
	p.reference = "./" + folder
	names := slices.Sorted(maps.Keys(p.files))
	hasSubcharts := slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "charts/") })
	for _, name := range names {
		// It has been heeded, and would now also hide files of the subcharts that were archives.
		if name != ".helmignore" || !hasSubcharts {
			copies = append(copies, source.File{Name: path.Join(folder, name), Data: p.files[name]})
		}
	}
	return copies, nil
}

// within returns the way from a folder to a path, and whether that stays inside the folder.
func within(folder, target string) (string, bool) {
	from, fromErr := filepath.Abs(folder)
	to, toErr := filepath.Abs(target)
	relative, err := filepath.Rel(from, to)
	return relative, errors.Join(fromErr, toErr, err) == nil && filepath.IsLocal(relative)
}

// render finds out what the sample gets. It returns only an error that setting a value is unlikely to cure.
func (p *plan) render(ctx context.Context, c *helm.Chart) error {
	release := helm.Release{Name: sampleName, Namespace: sampleNamespace}
	p.objects, p.failure = c.Render(ctx, release)
	if refusal, ok := errors.AsType[helm.Refusal](p.failure); ok {
		release.SkipsHooks = true
		p.objects, p.failure = c.Render(ctx, release)
		p.skipsHooks = !errors.Is(p.failure, refusal)
	}
	if p.failure == nil {
		return nil
	}
	_, isRefusal := errors.AsType[helm.Refusal](p.failure)
	asksForValues := slices.ContainsFunc([]string{"execution error at", "specifications of the schema", "requires kubeVersion"}, func(text string) bool {
		return strings.Contains(p.failure.Error(), text)
	})
	if !isRefusal && !asksForValues {
		return p.failure
	}
	p.notef("values.yaml", 0, "a parent that sets no values fails, and the test expects that: %v. Put the values that it needs into %s, and run `kindred test --update`", p.failure, scaffold.SampleFile)
	return nil
}

// notef lists something about a file of the chart. A line of 0 stands for the whole file.
func (p *plan) notef(name string, line int, format string, args ...any) {
	pos := source.Pos{File: filepath.Join(p.location, name), Line: line, Column: min(line, 1)}
	note := source.Problem{Pos: pos, Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(p.notes, note) {
		p.notes = append(p.notes, note)
	}
}
