package object

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
)

// maxSharedKey keeps long keys, which seldom repeat, from being held.
const maxSharedKey = 64

// fill reads more input after what is unread, which it may move.
func (d *Decoder) fill() error {
	if d.source == nil {
		return io.ErrUnexpectedEOF
	}
	if d.at > 0 {
		d.buffer, d.at = append(d.buffer[:0], d.buffer[d.at:]...), 0
	}
	d.buffer = slices.Grow(d.buffer, 4<<10)
	n, err := io.ReadAtLeast(d.source, d.buffer[len(d.buffer):cap(d.buffer)], 1)
	if d.buffer = d.buffer[:len(d.buffer)+n]; errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// peek skips white space and returns the next byte, or 0 after an error.
func (d *Decoder) peek() byte {
	for d.err == nil {
		if d.at == len(d.buffer) {
			d.err = d.fill()
		} else if c := d.buffer[d.at]; c > ' ' || (c != ' ' && c != '\n' && c != '\t' && c != '\r') {
			return c
		} else {
			d.at++
		}
	}
	return 0
}

// isPlain reports whether c stands for itself in a string.
func isPlain(c byte) bool { return c >= ' ' && c < 0x80 && c != '"' && c != '\\' }

// text reads the string whose opening quote is next.
func (d *Decoder) text(isKey bool) string {
	// plain holds while the only escapes are quotes, as in the keys of managedFields.
	end, plain, quotes := 1, true, false
	for d.err == nil {
		rest := d.buffer[d.at:]
		for end < len(rest) && isPlain(rest[end]) {
			end++
		}
		switch {
		case end >= len(rest), rest[end] == '\\' && end+1 == len(rest):
			d.err = d.fill()
		case rest[end] == '\\':
			plain, quotes = plain && rest[end+1] == '"', true
			end += 2
		case rest[end] != '"':
			plain = false
			end++
		case !plain:
			d.at += end + 1
			return d.unquote(rest[:end+1])
		default:
			d.at += end + 1
			raw := rest[1:end]
			if quotes {
				raw = bytes.ReplaceAll(raw, []byte(`\"`), []byte(`"`))
			}
			if !isKey || len(raw) > maxSharedKey {
				return string(raw)
			}
			return d.share(raw)
		}
	}
	return ""
}

func (d *Decoder) share(key []byte) string {
	var hash uint
	for _, c := range key {
		hash = 31*hash + uint(c)
	}
	slot := &d.keys[hash%uint(len(d.keys))]
	if *slot != string(key) {
		*slot = string(key)
	}
	return *slot
}

func (d *Decoder) unquote(quoted []byte) (text string) {
	if json.Unmarshal(quoted, &text) != nil {
		d.fail(errSyntax)
	}
	return text
}

// literal reads a number, true, false or null.
func (d *Decoder) literal() any {
	end := 0
	for d.err == nil {
		if d.at+end < len(d.buffer) {
			if c := d.buffer[d.at+end]; c <= ' ' || c == ',' || c == '}' || c == ']' {
				break
			}
			end++
		} else if d.source == nil {
			break
		} else {
			d.err = d.fill()
		}
	}
	word := d.buffer[d.at : d.at+end]
	d.at += end
	switch string(word) {
	case "true":
		return true
	case "false":
		return false
	case "null":
		return nil
	}
	// Go's own syntax for numbers is wider than JSON's.
	if json.Valid(word) {
		if n, err := strconv.ParseInt(string(word), 10, 64); err == nil {
			return n
		}
		if n, err := strconv.ParseFloat(string(word), 64); err == nil {
			return n
		}
	}
	d.fail(errSyntax)
	return nil
}
