//go:build !unix

package process

import "os/exec"

// isolate does nothing where there are no process groups: only the program itself is ended.
func isolate(*exec.Cmd) (sweep func()) { return func() {} }
