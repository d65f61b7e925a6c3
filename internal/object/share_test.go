package object_test

import (
	"reflect"
	"testing"
)

func TestShareDataKeepsTheContentAndDropsTheCopy(t *testing.T) {
	const content = `{data: {same: some text, edited: new, own: x, nested: {a: b}}}`
	o, other := parse(t, content), parse(t, `{data: {same: some text, edited: old, gone: x, nested: {a: b}}}`)
	o.ShareData(other)
	wantObject(t, "the content", o, content)
	if reflect.ValueOf(o.Text("data", "same")).UnsafePointer() != reflect.ValueOf(other.Text("data", "same")).UnsafePointer() {
		t.Error("the equal text is still a copy")
	}
}
