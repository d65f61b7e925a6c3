package main

import (
	"bytes"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
)

const helmFile = "/usr/local/bin/helm"

// readHelm returns the helm for a platform, or nil for the plain image. It refuses one that could not start in the image.
func (o options) readHelm(platform string) ([]byte, error) {
	switch {
	case len(o.helm) == 0:
		return nil, nil
	case o.helmVersion == "":
		return nil, errors.New("-helm needs -helm-version")
	case o.helm[platform] == "":
		return nil, fmt.Errorf("there is no helm for %s: give -helm %[1]s=BINARY", platform)
	}
	content, err := os.ReadFile(o.helm[platform])
	if err != nil {
		return nil, err
	}
	if !isStatic(content) || platformOf(content) != platform {
		return nil, fmt.Errorf("%s is not a static helm for %s", o.helm[platform], platform)
	}
	return content, nil
}

// platformOf returns the OS-ARCH that a Go program says it was built for.
func platformOf(content []byte) string {
	info, err := buildinfo.Read(bytes.NewReader(content))
	if err != nil {
		return ""
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	return settings["GOOS"] + "-" + settings["GOARCH"]
}
