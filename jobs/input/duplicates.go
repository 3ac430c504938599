package input

import "hash/maphash"

// maxTrackedIDs bounds the memory that sharedIDs takes.
const maxTrackedIDs = 100_000

// sharedIDs finds feed entries that differ but have one id, as some sites publish them.
// The ids are left as they are, because items that were stored are known by them.
type sharedIDs struct {
	seed    maphash.Seed
	entries map[uint64]uint64 // from the hash of an id to that of its first entry
}

func newSharedIDs() *sharedIDs {
	return &sharedIDs{seed: maphash.MakeSeed(), entries: map[uint64]uint64{}}
}

// check warns if the item is such an entry.
func (s *sharedIDs) check(src *source, item Item) {
	if item.Type != Feed || item.Fields["id"] == "" {
		return
	}
	id := maphash.String(s.seed, item.Fields["id"])
	entry := maphash.Comparable(s.seed, [3]string{item.Fields["link"], item.Fields["title"], item.Fields["text"]})

	first, seen := s.entries[id]
	if !seen && len(s.entries) < maxTrackedIDs {
		s.entries[id] = entry
	}
	if seen && first != entry {
		src.warn(0, "different entries share the id (guid) %.80q, so a job that knows items by id takes them for one and loses the rest; "+
			"put link before id in input.key, or have the feed mended", item.Fields["id"])
	}
}
