package ledger

import "encoding/json"

// HasVersion reports whether these watched values were ever seen for a key.
func (r *Reader) HasVersion(job, key, version string) bool {
	return r.exists("SELECT 1 FROM versions WHERE job = ? AND key = ? AND version = ?", job, key, version)
}

// AddVersion records that these watched values were seen for a key.
func (tx *Tx) AddVersion(job, key, version string) {
	tx.exec("INSERT INTO versions (job, key, version) VALUES (?, ?, ?) ON CONFLICT DO NOTHING", job, key, version)
}

// Version is a later input that its item could not take when it came.
type Version struct {
	Source string
	Input  Input
}

// QueueVersion records a version that waits for TakeVersions.
func (tx *Tx) QueueVersion(job, key, version string, v Version) {
	tx.exec("INSERT INTO versions (job, key, version, source, input) VALUES (?, ?, ?, ?, ?)", job, key, version, v.Source, v.Input.json())
}

// KeysWithVersions lists a job's items for which a version waits.
func (r *Reader) KeysWithVersions(job string) []string {
	return list(r, scanText, "SELECT DISTINCT key FROM versions WHERE job = ? AND input <> '' ORDER BY key", job)
}

// TakeVersions returns the versions that wait for an item, oldest first, and ends their wait.
func (tx *Tx) TakeVersions(job, key string) []Version {
	versions := list(&tx.Reader, func(scan func(...any)) Version {
		var v Version
		var input []byte
		scan(&v.Source, &input)
		_ = json.Unmarshal(input, &v.Input) // we wrote it
		return v
	}, "SELECT source, input FROM versions WHERE job = ? AND key = ? AND input <> '' ORDER BY seq", job, key)

	if len(versions) > 0 {
		tx.exec("UPDATE versions SET source = '', input = '' WHERE job = ? AND key = ? AND input <> ''", job, key)
	}
	return versions
}
