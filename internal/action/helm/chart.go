package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxSize bounds a chart, unpacked and with its subcharts.
	maxSize = 64 << 20
	// entrySize is what each file counts for besides its content.
	entrySize = 512
	maxDepth  = 32
)

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB; list what it does not need in .helmignore", maxSize>>20)

// Chart is the content of a chart. Subcharts that came as archives are unpacked.
type Chart struct {
	// Files holds each file by its path within the chart, such as templates/service.yaml.
	Files map[string][]byte
	size  int
}

// Read loads a chart from a folder or an archive.
func Read(location string) (*Chart, error) {
	c := &Chart{Files: map[string][]byte{}}
	err := walk(location, func(name, file string, info fs.FileInfo) error {
		if info.Size() > maxSize {
			return errTooLarge
		}
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if name == "" {
			return c.unpack("", data)
		}
		return c.add(name, data)
	})
	if err == nil && c.Files["Chart.yaml"] == nil {
		err = errors.New("it has no Chart.yaml")
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Path == location {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the chart %s: %w", location, err)
	}
	return c, nil
}

// Unpack loads a chart from the content of an archive.
func Unpack(archive []byte) (*Chart, error) {
	c := &Chart{Files: map[string][]byte{}}
	return c, c.unpack("", archive)
}

var packedSubchart = regexp.MustCompile(`^(charts/[^/]+/)*charts/[^/._][^/]*\.tgz$`)

func (c *Chart) add(name string, data []byte) error {
	c.size += len(data) + entrySize
	switch _, isTaken := c.Files[name]; {
	case c.size > maxSize:
		return errTooLarge
	case isTaken:
		return fmt.Errorf("it has %s twice", name)
	case strings.Count(name, "/") > maxDepth:
		return fmt.Errorf("%s is more than %d folders deep", name, maxDepth)
	case !packedSubchart.MatchString(name):
		c.Files[name] = data
		return nil
	}
	if err := c.unpack(strings.TrimSuffix(name, ".tgz")+"/", data); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// unpack adds the files of an archive, which has them all in one folder, under a prefix.
func (c *Chart) unpack(prefix string, archive []byte) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return errors.New("it is neither a folder nor an archive such as `helm package` writes")
	}
	entries := tar.NewReader(unzipped)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		_, name, _ := strings.Cut(path.Clean(header.Name), "/")
		switch {
		case header.Typeflag != tar.TypeReg || !fs.ValidPath(path.Clean(header.Name)) || name == "":
			return fmt.Errorf("the archive's entry %q is not a plain file within the chart's folder", header.Name)
		case header.Size > maxSize:
			return errTooLarge
		}
		data, err := io.ReadAll(entries)
		if err != nil {
			return err
		}
		if err := c.add(prefix+name, data); err != nil {
			return err
		}
	}
}

// Digest names the chart's content, however it was packed. Revisions are made from it, so it may never change.
func (c *Chart) Digest() string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		fmt.Fprintf(hash, "%s\x00%d\x00", name, len(c.Files[name]))
		hash.Write(c.Files[name])
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Archive packs the chart for Helm. It holds no times or owners, so that the same files give the same bytes.
func (c *Chart) Archive() []byte {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	// Writing to memory does not fail.
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		_ = entries.WriteHeader(&tar.Header{Name: "chart/" + name, Mode: 0o644, Size: int64(len(c.Files[name]))})
		_, _ = entries.Write(c.Files[name])
	}
	_ = entries.Close()
	_ = zipped.Close()
	return archive.Bytes()
}
