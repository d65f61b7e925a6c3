package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

// epoch dates every file. It is the earliest that a zip can hold.
func epoch() time.Time { return time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC) }

// writeArchives writes one archive for each platform, and a list that `sha256sum -c` reads.
func writeArchives(o options, binaries []binary) error {
	var extras []file
	for _, path := range o.files {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		extras = append(extras, file{filepath.Base(path), 0o644, content})
	}
	save := func(name string, content []byte) error {
		fmt.Println(filepath.Join(o.out, name))
		return os.WriteFile(filepath.Join(o.out, name), content, 0o644)
	}
	var sums []byte
	for _, b := range binaries {
		program, extension, write := "kindred", "tar.gz", writeTarGzip
		if b.os == "windows" {
			program, extension, write = "kindred.exe", "zip", writeZip
		}
		var archive bytes.Buffer
		if err := write(&archive, append([]file{{program, 0o755, b.content}}, extras...)); err != nil {
			return err
		}
		name := fmt.Sprintf("kindred-%s-%s-%s.%s", o.version, b.os, b.arch, extension)
		if err := save(name, archive.Bytes()); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive.Bytes()), name)
	}
	return save("checksums.txt", sums)
}

func writeTar(out io.Writer, files []file) error {
	archive := tar.NewWriter(out)
	for _, f := range files {
		// The writer takes a name that ends in a slash for a folder.
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: int64(f.mode.Perm()), Size: int64(len(f.content)), ModTime: epoch()}); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}

func writeTarGzip(out io.Writer, files []file) error {
	packed := gzip.NewWriter(out)
	return errors.Join(writeTar(packed, files), packed.Close())
}

func writeZip(out io.Writer, files []file) error {
	archive := zip.NewWriter(out)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: epoch()}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
