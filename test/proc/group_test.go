package proc_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"yamtam.io/kindred/test/proc"
)

func TestMain(m *testing.M) {
	if os.Getenv("PROC_TEST_PARENT") == "" {
		os.Exit(m.Run())
	}
	if err := parent(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// parent starts a child and a grandchild that hold its file 3 open, prints its
// folder and closes the group when its input ends.
func parent() error {
	syscall.CloseOnExec(3)
	group, err := proc.NewGroup()
	if err != nil {
		return err
	}
	child := exec.Command("/bin/sh", "-c", "sleep 100 & echo started >&3; wait")
	child.ExtraFiles = []*os.File{os.NewFile(3, "pipe")}
	if _, err := group.Start(child); err != nil {
		return err
	}
	fmt.Println(group.Dir)
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, group.Close())
}

func TestNothingOutlivesTheParent(t *testing.T) {
	for name, signal := range map[string]os.Signal{"closed": nil, "interrupted": syscall.SIGTERM, "killed": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			alive, held, err := os.Pipe()
			must(t, err)
			defer alive.Close()
			deadline := time.Now().Add(30 * time.Second)
			must(t, alive.SetDeadline(deadline))
			cmd := exec.Command(os.Args[0])
			cmd.Env = append(os.Environ(), "PROC_TEST_PARENT=1")
			cmd.ExtraFiles = []*os.File{held}
			stdin, err := cmd.StdinPipe()
			must(t, err)
			stdout, err := cmd.StdoutPipe()
			must(t, err)
			must(t, errors.Join(cmd.Start(), held.Close()))
			dir, err := bufio.NewReader(stdout).ReadString('\n')
			must(t, err)
			dir = strings.TrimSpace(dir)
			_, err = bufio.NewReader(alive).ReadString('\n')
			must(t, err)

			if signal == nil {
				must(t, errors.Join(stdin.Close(), cmd.Wait()))
			} else {
				must(t, cmd.Process.Signal(signal))
				_ = cmd.Wait()
			}
			// The pipe ends when the last process that holds it does.
			if _, err := io.ReadAll(alive); err != nil {
				t.Errorf("a process is left: %v", err)
			}
			for _, err := os.Stat(dir); !os.IsNotExist(err); _, err = os.Stat(dir) {
				if time.Now().After(deadline) {
					t.Fatalf("%s is left", dir)
				}
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
