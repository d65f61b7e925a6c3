package cache

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"yamtam.io/kindred/internal/object"
)

// pendingWrite is the response to a write whose watch event has not been handled yet.
// client-go's MutationCache would not do: it forgets writes after a time, and hides no deleted object.
type pendingWrite struct {
	// object is nil if the write deleted it, or took it out of the selection.
	object  *object.Observed
	version uint64
	// tombstone is the UID of a deleted object. The version is then the last one that was seen.
	tombstone types.UID
	// own is set if the cache's reader wrote it, and so needs no event for it or for anything older.
	own bool
}

// heldChange sums up the events of an object while it is being written.
type heldChange struct {
	Change
	hasEvents bool
}

// overlay replaces stored objects by the pending writes, of which it adds those that match.
func (c *Cache) overlay(stored []*object.Observed, matches func(*object.Observed) bool) []*object.Observed {
	objects := slices.DeleteFunc(stored, func(o *object.Observed) bool {
		_, pending := c.pendingWrites[o.ID.Key]
		return pending
	})
	for _, write := range c.pendingWrites {
		if write.object != nil && matches(write.object) {
			objects = append(objects, write.object)
		}
	}
	return objects
}

// Write calls send, and lays its response over every cache until the watch has caught
// up. A nil response means that the object was deleted; uid identifies it.
//
// The writer has seen the response, so its own cache, which may be nil, does not
// report the change. Write also returns the object as that cache keeps it.
func (r *Informers) Write(kind object.Kind, key object.Key, own *Cache, uid types.UID, send func() (object.Object, error)) (response object.Object, kept *object.Observed, err error) {
	succeeded := false
	if own != nil && own.beginWrite(key) {
		// Deferred, so that a panic does not leave the object's events held back.
		defer func() { own.endWrite(key, kept, succeeded) }()
	}
	response, err = send()
	if err != nil {
		return nil, nil, err
	}
	for _, c := range r.cachesOf(kind, key) {
		if response == nil {
			c.addTombstone(key, uid, c == own)
		} else if o := c.addWrite(response, c == own); c == own {
			kept = o
		}
	}
	succeeded = true
	return response, kept, nil
}

// Refresh reads an object, and brings every cache of it up to date.
func (r *Informers) Refresh(ctx context.Context, kind object.Kind, key object.Key) error {
	before := map[*Cache]types.UID{}
	for _, c := range r.cachesOf(kind, key) {
		if o := c.Get(key); o != nil {
			before[c] = o.UID
		}
	}
	o, _, err := r.Write(kind, key, nil, "", func() (object.Object, error) { return r.cluster.Get(ctx, kind, key) })
	if o == nil && err == nil {
		for c, uid := range before {
			c.addTombstone(key, uid, false)
		}
	}
	return err
}

// addWrite takes in the response to a write, unless the watch is past it, and returns it transformed.
func (c *Cache) addWrite(response object.Object, own bool) *object.Observed {
	o := c.heldEchoOf(response)
	if o == nil {
		o = c.transform(response)
	}
	if o == nil {
		return nil
	}
	key := o.ID.Key
	write := pendingWrite{version: versionOf(o.ResourceVersion), own: own}
	if c.selector.Empty() || c.selector.Matches(object.LabelsOf(response)) {
		write.object = o
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier := c.pendingWrites[key]
	// No event would ever end the entry of an object that was outside the selection all along.
	isOutside := write.object == nil && c.get(key) == nil
	if write.version > max(c.handled, earlier.version) && earlier.tombstone != o.UID && !isOutside {
		c.pendingWrites[key] = write
	}
	return o
}

// heldEchoOf returns what the watch has brought of a write ahead of its response, which then need not be transformed.
func (c *Cache) heldEchoOf(response object.Object) *object.Observed {
	c.mu.RLock()
	defer c.mu.RUnlock()
	held := c.inFlight[response.ID().Key]
	if held == nil || !held.hasEvents || held.New == nil {
		return nil
	}
	if version := response.ResourceVersion(); version == "" || version != held.New.ResourceVersion {
		return nil
	}
	return held.New
}

// addTombstone hides an object that has been deleted.
func (c *Cache) addTombstone(key object.Key, uid types.UID, own bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.get(key)
	if change := c.inFlight[key]; last == nil && own && change != nil {
		// The informer may have stored the deletion, with its handler still to come.
		last = change.New
	}
	if last != nil && last.UID == uid {
		c.pendingWrites[key] = pendingWrite{version: versionOf(last.ResourceVersion), tombstone: uid, own: own}
	}
}

// beginWrite holds back the events of an object, as the watch may bring a write back
// before its response does. It returns false if another write is holding them.
func (c *Cache) beginWrite(key object.Key) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inFlight[key] != nil {
		return false
	}
	o := c.get(key)
	c.inFlight[key] = &heldChange{Change: Change{Old: o, New: o}}
	return true
}

// endWrite reports what has happened to the object beyond the response that the writer saw.
func (c *Cache) endWrite(key object.Key, response *object.Observed, succeeded bool) {
	c.mu.Lock()
	held := c.inFlight[key]
	delete(c.inFlight, key)
	write := c.pendingWrites[key]
	c.mu.Unlock()
	change, isAhead := held.Change, write.own
	if isAhead && write.object == nil && response != nil && held.Old != nil {
		// The write has taken the object out of the selection, which its response does not say.
		c.report(Change{Old: response})
		return
	}
	if succeeded {
		isEcho := response != nil && change.New != nil && change.New.ResourceVersion == response.ResourceVersion
		if isAhead || isEcho {
			return
		}
		// The writer goes by the response, also if the object has come and gone in the meantime.
		change.Old = response
	}
	if held.hasEvents {
		c.report(change)
	}
}
