package helm

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/source"
)

// visitor is given a file's path within the chart, which is empty for an archive, and its path on the disk.
type visitor func(name, file string, info fs.FileInfo) error

// walk visits the files of a chart in order. As Helm does, it follows links and heeds .helmignore.
func walk(location string, visit visitor) error {
	info, err := os.Stat(location)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		return visit("", location, info)
	case !info.IsDir():
		return errors.New("it is neither a folder nor a plain file")
	}
	if _, err := os.Stat(filepath.Join(location, "Chart.yaml")); errors.Is(err, fs.ErrNotExist) {
		return errors.New("it has no Chart.yaml")
	}
	text, err := os.ReadFile(filepath.Join(location, ".helmignore"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	ignored, err := parseIgnored(string(text))
	if err != nil {
		return err
	}
	return walker{root: location, ignored: ignored, visit: visit}.folder("", []fs.FileInfo{info})
}

type walker struct {
	root    string
	ignored patterns
	visit   visitor
}

func (w walker) folder(dir string, above []fs.FileInfo) error {
	entries, err := os.ReadDir(filepath.Join(w.root, dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		// The kubelet keeps the generations of a mounted ConfigMap under names with two dots.
		if entry.Name() == ".git" || strings.HasPrefix(entry.Name(), "..") {
			continue
		}
		name := path.Join(dir, entry.Name())
		file := filepath.Join(w.root, name)
		info, err := os.Stat(file)
		switch {
		case w.ignored.match(name, err == nil && info.IsDir()):
			continue
		case err != nil:
		case info.Mode().IsRegular():
			err = w.visit(name, file, info)
		case !info.IsDir():
			err = fmt.Errorf("%s is not a plain file", name)
		case slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(other, info) }):
			err = fmt.Errorf("%s is a link to a folder that holds it", name)
		default:
			err = w.folder(name, append(above, info))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// patterns are the lines of a .helmignore.
type patterns []string

func parseIgnored(text string) (patterns, error) {
	ignored := patterns{"templates/.?*"}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if _, err := path.Match(line, ""); err != nil || strings.Contains(line, "**") {
			return nil, fmt.Errorf(".helmignore:%d: Helm does not take the pattern %q", i+1, line)
		}
		ignored = append(ignored, line)
	}
	return ignored, nil
}

// match follows Helm, for which a pattern with ! ignores all that does not match it.
func (p patterns) match(name string, isDir bool) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		pattern, isNegated := strings.CutPrefix(pattern, "!")
		pattern, wantsDir := strings.CutSuffix(pattern, "/")
		subject := name
		if !strings.Contains(pattern, "/") {
			subject = path.Base(name)
		}
		matches, _ := path.Match(strings.TrimPrefix(pattern, "/"), subject)
		return (matches && (isDir || !wantsDir)) != isNegated
	})
}

// Stamp returns a text that changes with the charts which some rules files name, also if the rules have mistakes.
// It goes by sizes and times, as it is asked for several times a second.
func Stamp(files []source.File) string {
	var stamp strings.Builder
	for _, file := range files {
		for _, name := range chartsIn(file) {
			err := walk(locate(filepath.Dir(file.Name), name), func(name, _ string, info fs.FileInfo) error {
				fmt.Fprintln(&stamp, name, info.Size(), info.Mode(), info.ModTime().UnixNano())
				return nil
			})
			fmt.Fprintln(&stamp, err)
		}
	}
	return stamp.String()
}

func chartsIn(file source.File) (names []string) {
	if !bytes.Contains(file.Data, []byte("helm")) || !bytes.Contains(file.Data, []byte("steps")) {
		return nil
	}
	for _, doc := range source.Parse(file, &source.Problems{}) {
		spec := doc.Get("spec")
		for _, step := range slices.Concat(spec.Get("steps").Elements(), spec.Get("finalizer").Get("steps").Elements()) {
			if name := step.Get("helm").Get("chart").Text(); name != "" {
				names = append(names, name)
			}
		}
	}
	return names
}
