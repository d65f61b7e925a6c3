// Package reload says when some files have changed and come to rest. It does
// not know what is in them.
//
// It reads the files again and again instead of asking the system for events, which
// tell nothing of a swapped link's target or of a change on a network file system.
package reload

import (
	"bytes"
	"context"
	"os"
	"slices"
	"time"

	"yamtam.io/kindred/internal/source"
)

// DefaultDelay is how long files must stay the same, unless told otherwise.
const DefaultDelay = 2 * time.Second

const (
	// looks is how often the files are read in one delay.
	looks = 4
	// wariness multiplies the delay for a file that seems to be cut short.
	wariness = 3
)

// Content is the files at one moment, or why they cannot be read.
type Content struct {
	files   []source.File
	problem string
	// stamp stands for what the files refer to.
	stamp string
}

// CanWatch reports whether the paths can be read more than once, which a pipe cannot.
func CanWatch(paths []string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return path == source.Stdin || err != nil || (!info.IsDir() && !info.Mode().IsRegular())
	})
}

// Read returns the content of files and folders.
func Read(paths []string) Content {
	files, err := source.Read(paths, nil, source.ObjectsLimit)
	if err != nil {
		return Content{problem: err.Error()}
	}
	return Content{files: files}
}

// Stamped returns the content with a text that changes when something that its files refer to does.
func (c Content) Stamped(stamp func([]source.File) string) Content {
	c.stamp = stamp(c.files)
	return c
}

// Equal reports whether nothing has changed.
func (c Content) Equal(other Content) bool {
	return c.problem == other.problem && c.stamp == other.stamp && slices.EqualFunc(c.files, other.files, func(a, b source.File) bool {
		return a.Name == b.Name && bytes.Equal(a.Data, b.Data)
	})
}

// seemsCutFrom reports whether a file holds just the start of what it held, or now ends within a line.
func (c Content) seemsCutFrom(old Content) bool {
	endsLine := func(data []byte) bool { return bytes.HasSuffix(data, []byte("\n")) }
	return slices.ContainsFunc(c.files, func(now source.File) bool {
		return slices.ContainsFunc(old.files, func(was source.File) bool {
			return was.Name == now.Name && len(now.Data) < len(was.Data) &&
				(bytes.HasPrefix(was.Data, now.Data) || (endsLine(was.Data) && !endsLine(now.Data)))
		})
	})
}

// Verdict is what came of an attempt to use some content.
type Verdict int

const (
	// Taken means that the content is now in use.
	Taken Verdict = iota
	// Refused means that only another change can help.
	Refused
	// Again means that the same content may do later.
	Again
)

// Watch calls use whenever what read returns has changed and then stayed the same for
// delay, until ctx ends. The content in use at the start is given.
func Watch(ctx context.Context, read func() Content, inUse Content, delay time.Duration, use func(Content) Verdict) {
	ticker := time.NewTicker(max(delay/looks, time.Millisecond))
	defer ticker.Stop()
	w := watcher{inUse: inUse, last: inUse}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			w.look(read(), use)
		}
	}
}

// watcher counts looks rather than time, so that a process that was held up takes nothing for stable.
type watcher struct {
	inUse, last Content
	// left is the number of looks until last is used, or zero if it has been.
	left int
}

func (w *watcher) look(now Content, use func(Content) Verdict) {
	if !now.Equal(w.last) {
		w.last, w.left = now, looks
		if now.seemsCutFrom(w.inUse) {
			w.left *= wariness
		}
		return
	}
	if w.left == 0 {
		return
	}
	if w.left--; w.left > 0 {
		return
	}
	switch use(now) {
	case Taken:
		w.inUse = w.last
	case Again:
		w.left = looks * wariness
	case Refused:
	}
}
