package main

import (
	"bytes"
	"debug/elf"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const entrypoint = "/usr/local/bin/kindred"

// writeImages writes an OCI layout with every platform, to push, and an archive for each, to load.
func writeImages(o options, binaries []binary) error {
	tag, err := name.NewTag(o.tag)
	if err != nil {
		return err
	}
	index := v1.ImageIndex(empty.Index)
	for _, b := range binaries {
		if !o.allowDynamic && !isStatic(b.content) {
			return fmt.Errorf("the binary for %s-%s is not a static one for Linux; build it with CGO_ENABLED=0", b.os, b.arch)
		}
		image, err := newImage(b, o.version)
		if err != nil {
			return err
		}
		path := filepath.Join(o.out, "kindred-image-"+b.arch+".tar")
		if err := tarball.WriteToFile(path, tag, image); err != nil {
			return err
		}
		fmt.Println(path)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: b.os, Architecture: b.arch}}})
	}
	// An earlier build's blobs would stay for ever.
	dir := filepath.Join(o.out, "kindred-image")
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	written, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	fmt.Println(dir)
	return written.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag.TagStr()}))
}

func isStatic(content []byte) bool {
	file, err := elf.NewFile(bytes.NewReader(content))
	return err == nil && !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

// newImage adds no time zones, which the binary holds.
func newImage(b binary, version string) (v1.Image, error) {
	var files []file
	for _, dir := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/", "usr/", "usr/local/", "usr/local/bin/"} {
		files = append(files, file{name: dir, mode: 0o755})
	}
	var archive bytes.Buffer
	if err := writeTar(&archive, append(files, file{"etc/ssl/certs/ca-certificates.crt", 0o644, roots()}, file{entrypoint[1:], 0o755, b.content})); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: b.os, Architecture: b.arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: "65532:65532", Entrypoint: []string{entrypoint}, Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin"},
			Labels: map[string]string{"org.opencontainers.image.title": "kindred", "org.opencontainers.image.version": version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// roots returns Mozilla's authorities, not this machine's, which may include private ones.
func roots() (certificates []byte) {
	for root := range bundle.Roots() {
		// A file cannot say that an authority is trusted only in part.
		if root.Constraint == nil {
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return certificates
}
