package upgrade

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"yamtam.io/kindred/internal/object"
	"yamtam.io/kindred/internal/state"
	"yamtam.io/kindred/test/harness"
)

func TestRequestsOfTheReleaseAreNotSentAgain(t *testing.T) {
	t.Parallel()
	e := newCluster(t)
	services := &outside{}
	setLogin := func(token, key string) {
		e.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {token: " + token + ", key: " + key + "}}")
	}
	want := []string{"POST http://gateway.example/notices ", "POST http://gateway.example/routes ", "PUT http://gateway.example/a%2Cb%3Bv=1/items "}
	expect := func(when string) {
		t.Helper()
		e.Eventually("the requests "+when, func() error {
			if got := services.requests(); !slices.EqualFunc(got, slices.Sorted(slices.Values(want)), strings.HasPrefix) {
				return fmt.Errorf("the services have heard %q, want %q", got, want)
			}
			return nil
		})
	}
	setLogin("token-1", "key-1")
	e.Apply("{apiVersion: upgrade.example.com/v1, kind: Relic, metadata: {name: old}, spec: {size: 3}}")
	settings := operator(e, "testdata/requests", services)
	settings.Binary = e.Released()
	released := e.Start(settings)
	e.Wait("Relic", "old", harness.Condition("Routed", "True"))
	released.Settle()
	released.Stop()

	settings.Binary = ""
	k := e.Start(settings)
	settle := func() {
		k.WaitReady()
		k.Settle()
	}
	settle()
	if writes := k.Requests().Writes(); len(writes) > 0 {
		t.Fatalf("the upgrade wrote:%s", writes)
	}
	expect("after the upgrade")

	record := e.In("state").List("Secret", "")[0]
	setLogin("token-1", "key-2")
	e.In("state").Wait("Secret", record.Name(), func(o object.Object) error {
		if o.Text("data", "record") == record.Text("data", "record") {
			return errors.New("the record is unchanged")
		}
		return nil
	})
	k.Settle()
	expect("after a rotation")

	// The route's record is still the release's, and only its undo tells what the token was.
	k.Stop()
	setLogin("token-2", "key-3")
	k.Start()
	settle()
	expect("after a rotation that no process saw")

	e.Patch("Relic", "old", "spec: {size: 4}")
	want = append(want, "PUT http://gateway.example/a,b;v=1/items?filter=a==b;c==d ")
	expect("after a change")
	// A deletion that comes before the answer is recorded gets the release's undo.
	e.In("state").Wait("Secret", record.Name(), func(o object.Object) error {
		stored, err := state.DecodeRecord(o)
		if text, _ := json.Marshal(stored); bytes.Contains(text, []byte(`"pending"`)) {
			return errors.New("the request is still pending")
		}
		return err
	})

	e.Delete("Relic", "old")
	e.WaitGone("Relic", "old")
	want = append(want, "DELETE http://gateway.example/routes/7 ", "DELETE http://gateway.example/a,b;v=1/items?filter=a==b;c==d ")
	expect("after the deletion")
}
