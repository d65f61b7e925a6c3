package preview

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unicode/utf8"
	"unsafe"

	"yamtam.io/kindred/test/harness"
)

// openTerminal returns both ends of a pseudo-terminal.
func openTerminal(t *testing.T, width uint16) (screen, device *os.File) {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("no pseudo-terminal: %v", err)
	}
	t.Cleanup(func() { _ = screen.Close() })
	var unlocked, number uint32
	size := [4]uint16{24, width}
	for request, argument := range map[uintptr]unsafe.Pointer{
		syscall.TIOCSPTLCK: unsafe.Pointer(&unlocked), syscall.TIOCGPTN: unsafe.Pointer(&number), syscall.TIOCSWINSZ: unsafe.Pointer(&size),
	} {
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, screen.Fd(), request, uintptr(argument)); errno != 0 {
			t.Fatal(errno)
		}
	}
	if device, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|syscall.O_NOCTTY, 0); err != nil {
		t.Fatal(err)
	}
	return screen, device
}

// onTerminal returns what a command draws. The server does not answer until progress has shown.
// A watch has no progress, and is interrupted after its first plan.
func (b *fixture) onTerminal(t *testing.T, width uint16, env string, args ...string) string {
	t.Helper()
	shown := make(chan struct{})
	show := sync.OnceFunc(func() { close(shown) })
	defer show()
	access := b.Launch(harness.Command{Args: []string{"version"}, Proxy: func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			<-shown
			server.ServeHTTP(w, r)
		})
	}})
	access.Wait()
	screen, device := openTerminal(t, width)
	command := exec.CommandContext(t.Context(), suite.Binary(t), b.command(args[0], args[1:]...).Args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = b.Path(""), []string{"KUBECONFIG=" + access.Kubeconfig, "TERM=xterm", env}, device, device
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	_ = device.Close()
	isWatch := args[0] == "watch"
	if isWatch {
		show()
	}
	var drawn strings.Builder
	for buffer := make([]byte, 4096); ; {
		n, err := screen.Read(buffer)
		if drawn.Write(buffer[:n]); strings.Contains(drawn.String(), "reading the cluster") {
			show()
		}
		if isWatch && strings.Contains(drawn.String(), "waiting") {
			_ = command.Process.Signal(os.Interrupt) // It may have ended already.
		}
		if err != nil {
			break
		}
	}
	_ = command.Wait() // Other tests judge exit codes.
	const erase = "\r\x1b[K"
	_, text, erased := strings.Cut(drawn.String(), erase)
	if isWatch {
		text = drawn.String()
	} else if !erased {
		t.Fatalf("no progress was shown and erased: %q", drawn.String())
	}
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if testing.Verbose() {
		t.Logf("%s at width %d:\n%s", args[0], width, text)
	}
	return text
}

func TestOnATerminal(t *testing.T) {
	t.Parallel()
	b := newFixture(t, "rules/application.yaml")
	b.ApplyFile("examples/application/sample.yaml")
	b.runOnce()
	b.Patch("Service", "my-web-app", "spec: {selector: {app.kubernetes.io/name: other}}")
	colour := regexp.MustCompile("\x1b\\[[0-9]+m")

	piped := b.preview(1, "diff").Stdout
	if wide := b.onTerminal(t, 200, "NO_COLOR=", "diff"); !strings.Contains(wide, "\x1b[32m+") || colour.ReplaceAllString(wide, "") != piped {
		t.Errorf("want the piped diff in colour, got %q", wide)
	}
	b.has(b.onTerminal(t, 60, "NO_COLOR=", "watch", "--log-level=warn"), "\x1b[32mADDED\x1b[0m", `"other"`)
	b.has(b.onTerminal(t, 200, "NO_COLOR=", "tree", "application"), "\x1b[33m  pending\x1b[0m")
	narrow := b.onTerminal(t, 40, "NO_COLOR=1", "tree", "application/my-web-app")
	b.lacks(narrow, "\x1b")
	b.has(narrow, "Deployment my-web-app  unready")
	for line := range strings.Lines(narrow) {
		if utf8.RuneCountInString(line) > 41 {
			t.Errorf("%q is wider than the terminal", line)
		}
	}
}
