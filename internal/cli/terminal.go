package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"yamtam.io/kindred/internal/preview"
)

// printerFor suits a printer to where it writes.
func printerFor(w io.Writer) preview.Printer {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return preview.Printer{}
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	return preview.Printer{Colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb", Width: width}
}

// progressDelay keeps quick work from flashing a line.
const progressDelay = 400 * time.Millisecond

// progressLine is standard error with, on a terminal, a last line that says how far the work is.
type progressLine struct {
	mu    sync.Mutex
	out   io.Writer
	text  string
	shown bool
	// end is closed to stop the drawing, and ended once it has stopped.
	end, ended chan struct{}
}

// startProgress starts drawing. The caller must stop it before it prints results.
func startProgress(out io.Writer, text string) *progressLine {
	p := &progressLine{out: out, text: text, end: make(chan struct{}), ended: make(chan struct{})}
	width := printerFor(out).Width
	go func() {
		defer close(p.ended)
		const frames = `|/-\`
		for n, delay := 0, progressDelay; width > 0 && os.Getenv("TERM") != "dumb"; n, delay = n+1, 100*time.Millisecond {
			select {
			case <-p.end:
				return
			case <-time.After(delay):
			}
			p.mu.Lock()
			line := fmt.Sprintf("%c %s", frames[n%len(frames)], p.text)
			_, _ = fmt.Fprintf(p.out, "\r%s\x1b[K", line[:min(len(line), width-1)])
			p.shown = true
			p.mu.Unlock()
		}
	}()
	return p
}

// count is a preview.Progress.
func (p *progressLine) count(done, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text = fmt.Sprintf("%d of %d parents", done, total)
}

// Write takes the line away first. The next frame brings it back.
func (p *progressLine) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown {
		_, _ = io.WriteString(p.out, "\r\x1b[K")
		p.shown = false
	}
	if len(data) == 0 {
		return 0, nil
	}
	return p.out.Write(data)
}

func (p *progressLine) stop() {
	select {
	case <-p.end:
	default:
		close(p.end)
	}
	<-p.ended
	_, _ = p.Write(nil)
}

// warningLogger is for commands that soon end, where a time on each line would be clutter.
func warningLogger(w io.Writer) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelWarn, ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}}))
}
