package undo

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nightjar-cron/nightjar/logs/flock"
)

const pruneInterval = time.Hour

// PruneIfDue calls Prune if no process has for an hour. For a home with no store it costs one stat.
func (s Store) PruneIfDue(now time.Time) error {
	stamp := s.path("pruned")
	if info, err := os.Stat(stamp); err == nil && now.Sub(info.ModTime()) < min(pruneInterval, s.Limits.Age) {
		return nil
	}

	err := s.Prune(now)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, flock.ErrBusy) {
		return nil
	} else if err != nil {
		return err
	}
	return os.WriteFile(stamp, []byte(now.UTC().Format(time.RFC3339)+"\n"), 0o600)
}

// kept holds the size of each copy that is still needed, by its hash.
type kept struct {
	sizes map[string]int64
	total int64
}

func (k *kept) add(e Entry) {
	if _, known := k.sizes[e.Hash]; !known && e.Hash != "" {
		k.sizes[e.Hash] = e.Size
		k.total += e.Size
	}
}

func (k *kept) addListing(l listing, hash string) {
	k.add(Entry{Hash: hash})
	for e := range maps.Values(l) {
		k.add(e)
	}
}

// Prune drops the records that are too old or no longer fit, and the copies that nothing needs.
// It does not wait for a store that is in use.
func (s Store) Prune(now time.Time) error {
	release, err := lockFile(s.path(), flock.Lock, 0)
	if err != nil {
		return err
	}
	defer release()

	oldest := now.Add(-s.Limits.Age)
	keep := &kept{sizes: map[string]int64{}}
	if err := s.keepForJournals(keep, oldest); err != nil {
		return err
	}
	if err := s.pruneRecords(keep, oldest); err != nil {
		return err
	}
	if err := s.pruneLatest(keep, oldest); err != nil {
		return err
	}

	// With the store locked, nobody is writing a temporary file.
	unneeded := s.newestFirst("tmp")
	for _, group := range s.newestFirst("copies") {
		entries, err := os.ReadDir(group.path)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if _, needed := keep.sizes[entry.Name()]; !needed {
				unneeded = append(unneeded, dated{path: filepath.Join(group.path, entry.Name())})
			}
		}
	}
	for _, file := range unneeded {
		if err := os.Remove(file.path); err != nil {
			return err
		}
	}
	return nil
}

func (s Store) keepForJournals(keep *kept, oldest time.Time) error {
	for _, file := range s.newestFirst("open") {
		if file.modified.Before(oldest) && removeIfUnlocked(file.path) {
			continue // its run died, and its record could never be made
		}

		j, err := readJournal(file.path)
		if err != nil {
			return err
		}
		for _, hash := range j.listings {
			l, _ := s.readListing(hash) // a damaged one leads to no copy
			keep.addListing(l, hash)
		}
	}
	return nil
}

func removeIfUnlocked(path string) bool {
	release, err := lockFile(path, flock.Lock, 0)
	if err != nil {
		return false
	}
	defer release()
	return os.Remove(path) == nil
}

func (s Store) pruneRecords(keep *kept, oldest time.Time) error {
	for _, run := range s.newestFirst("runs") {
		if run.modified.Before(oldest) || keep.total >= s.Limits.StoreBytes {
			if err := os.RemoveAll(run.path); err != nil {
				return err
			}
			continue
		}

		parts := map[string]Record{}
		err := s.readParts(filepath.Base(run.path), parts)
		if err != nil && !errors.Is(err, errDamagedRecord) {
			return err
		}
		for _, part := range parts {
			for _, change := range part.Changes {
				keep.add(change.Before)
				keep.add(change.After)
			}
		}
	}
	return nil
}

func (s Store) pruneLatest(keep *kept, oldest time.Time) error {
	for _, file := range s.newestFirst("latest") {
		if !file.modified.Before(oldest) {
			keep.addListing(s.readLatest(file.path))
		} else if err := os.Remove(file.path); err != nil {
			return err
		}
	}
	return nil
}

type dated struct {
	path     string
	modified time.Time
}

// newestFirst lists a folder of the store.
func (s Store) newestFirst(name string) []dated {
	entries, _ := os.ReadDir(s.path(name)) // a missing folder holds nothing

	var files []dated
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, dated{s.path(name, entry.Name()), info.ModTime()})
		}
	}
	slices.SortFunc(files, func(a, b dated) int { return b.modified.Compare(a.modified) })
	return files
}
