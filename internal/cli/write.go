package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"yamtam.io/kindred/internal/source"
)

// writeFiles makes the files of a new operator, and prints their paths.
func (a *app) writeFiles(dir string, files []source.File) error {
	if err := createAll(dir, files); err != nil {
		return err
	}
	for _, file := range files {
		if _, err := fmt.Fprintln(a.Out, filepath.Join(dir, file.Name)); err != nil {
			return err
		}
	}
	return nil
}

// createAll makes all of the files or none, and overwrites nothing.
func createAll(dir string, files []source.File) (err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var made []string
	defer func() {
		for _, path := range made {
			if err != nil {
				_ = os.Remove(path)
			}
		}
	}()
	for _, file := range files {
		path := filepath.Join(dir, file.Name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists, so nothing was written: move it, or choose another folder with --dir", path)
		}
		if err != nil {
			return err
		}
		made = append(made, path)
		_, err = out.Write(file.Data)
		if err := errors.Join(err, out.Close()); err != nil {
			return err
		}
	}
	return nil
}

// replaceFile leaves the old content or the new, never a part of either.
func replaceFile(path string, data []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), ".kindred-*")
	if err == nil {
		defer os.Remove(temporary.Name())
		_, err = temporary.Write(data)
		err = errors.Join(err, temporary.Chmod(info.Mode()), temporary.Close())
	}
	if err == nil {
		err = os.Rename(temporary.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("cannot update %s: %w", path, err)
	}
	return nil
}
