//go:build unix

package process

import (
	"os/exec"
	"syscall"
)

// isolate gives the command a process group, and returns what ends all that it left behind.
func isolate(cmd *exec.Cmd) (sweep func()) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return func() {
		if cmd.Process != nil {
			_ = cmd.Cancel()
		}
	}
}
