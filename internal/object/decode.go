package object

import (
	"errors"
	"io"
	"sync"
)

// maxNesting is that of encoding/json.
const maxNesting = 10000

// errSyntax does not quote the input, which may hold a Secret.
var errSyntax = errors.New("invalid JSON")

// Decoder reads JSON into the values that Kubernetes' own decoder gives: int64
// for a whole number and float64 for any other. Decoding is the largest part of a
// controller's work, and this takes one pass and no reflection.
type Decoder struct {
	// source is nil when buffer holds all the input.
	source io.Reader
	// buffer[at:] is unread.
	buffer []byte
	at     int
	depth  int
	// err is the first error. It ends all reading.
	err error
	// keys holds recent keys by hash, as most objects repeat them.
	keys [512]string
}

// NewDecoder reads a series of values. It never waits for input beyond a map or a list.
func NewDecoder(source io.Reader) *Decoder {
	return &Decoder{source: source, buffer: make([]byte, 0, 8<<10)}
}

var decoders = sync.Pool{New: func() any { return new(Decoder) }}

// Decode returns the one value in data. It does not retain data.
func Decode(data []byte) (any, error) {
	d, _ := decoders.Get().(*Decoder)
	defer decoders.Put(d)
	d.buffer, d.at, d.depth, d.err = data, 0, 0, nil
	value := d.Value()
	err := d.err
	if d.peek(); err == nil && d.at < len(d.buffer) {
		err = errSyntax
	}
	if d.buffer = nil; err != nil {
		return nil, err
	}
	return value, nil
}

// Err returns the first error. Input that ends where a value is due is io.ErrUnexpectedEOF.
func (d *Decoder) Err() error { return d.err }

// Value reads the next value, which is good only if Err is nil afterwards.
func (d *Decoder) Value() any {
	switch d.peek() {
	case '{':
		fields := map[string]any{}
		d.Members(func(key string) { fields[key] = d.Value() })
		return fields
	case '[':
		items := []any{}
		d.Items(func() { items = append(items, d.Value()) })
		return items
	case '"':
		return d.text(false)
	}
	return d.literal()
}

// Members reads a map, calling read for each key. read must read one value.
func (d *Decoder) Members(read func(key string)) {
	for more := d.open('{', '}'); more; more = d.next('}') {
		if d.peek() != '"' {
			d.fail(errSyntax)
			return
		}
		if key := d.text(true); d.expect(':') {
			read(key)
		}
	}
}

// Items reads a list, calling read for each item. read must read one value. null is an empty list.
func (d *Decoder) Items(read func()) {
	if d.peek() == 'n' {
		d.literal()
		return
	}
	for more := d.open('[', ']'); more; more = d.next(']') {
		read()
	}
}

// open enters a map or a list, and reports whether it holds anything.
func (d *Decoder) open(opening, closing byte) bool {
	if d.depth++; d.depth > maxNesting {
		d.fail(errSyntax)
	}
	return d.expect(opening) && !d.leave(closing) && d.err == nil
}

// next reports whether a map or a list goes on.
func (d *Decoder) next(closing byte) bool { return !d.leave(closing) && d.expect(',') }

func (d *Decoder) leave(closing byte) bool {
	if d.peek() != closing {
		return false
	}
	d.at++
	d.depth--
	return true
}

func (d *Decoder) expect(c byte) bool {
	if d.peek() != c {
		d.fail(errSyntax)
		return false
	}
	d.at++
	return true
}

func (d *Decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}
