package ruletest

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"yamtam.io/kindred/internal/source"
)

// Find reads the files named, and the tests at any depth of the folders named.
func Find(paths []string, stdin io.Reader) ([]source.File, error) {
	var names []string
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			names = append(names, path)
			continue
		}
		found, err := testsUnder(path)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("no file under %s has `kind: %s`; `kindred init` writes one to start from", path, Kind)
		}
		names = append(names, found...)
	}
	return source.Read(names, stdin, source.RulesLimit)
}

func testsUnder(dir string) (found []string, err error) {
	// The separator makes the walk follow dir if that is a link.
	root := dir + string(filepath.Separator)
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		hidden := err == nil && path != root && strings.ContainsAny(entry.Name()[:1], ".#~")
		switch {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			return nil
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if err == nil && isTest(data) {
			found = append(found, path)
		}
		return err
	})
	return found, err
}

// isTest does not parse, so that a test with a syntax error or a misspelt kind is reported and not passed over.
func isTest(data []byte) bool {
	// Without its zeros, UTF-16 reads as ASCII.
	data = bytes.ReplaceAll(data, []byte{0}, nil)
	for line := range bytes.Lines(data) {
		line, _, _ = bytes.Cut(line, []byte("#"))
		if bytes.Contains(line, []byte("kind")) && bytes.Contains(line, []byte(Kind)) {
			return true
		}
		if bytes.HasPrefix(line, []byte("tests:")) && bytes.Contains(data, []byte("apiVersion: kindred.")) {
			return true
		}
	}
	return false
}
