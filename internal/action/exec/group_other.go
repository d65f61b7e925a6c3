//go:build !unix

package exec

import "os/exec"

// isolate does nothing where there are no process groups: only the plug-in itself is ended.
func isolate(*exec.Cmd) (sweep func()) { return func() {} }
