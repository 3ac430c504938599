package verifier

import (
	"os"
	"sync"
	"testing"
)

// memoryStore calls each change twice, as a database may after a conflict.
type memoryStore struct {
	mu     sync.Mutex
	values map[string][]byte
}

func (m *memoryStore) Read(key string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key], nil
}

func (m *memoryStore) Update(key string, change func([]byte) ([]byte, error)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, err := change(m.values[key]); err != nil {
		return err
	}

	value, err := change(m.values[key])
	if err == nil {
		m.values = map[string][]byte{key: value}
	}
	return err
}

// beginOn starts a run in the workdir w, which all homes share.
func (d tree) beginOn(home string, store Store) *Run {
	place := d.place("a", "w")
	place.Home = d.at(home)
	place.Store = store

	run, err := Begin(place)
	d.must(err)
	return run
}

func (d tree) nextOn(home string, store Store) string {
	run := d.beginOn(home, store)
	d.end(run)
	return briefs(run.Roster)
}

func TestHomesThatShareAStore(t *testing.T) {
	d := newTree(t, "w/VERIFIER.md", "mine")
	store := &memoryStore{}

	run := d.beginOn("one", store)
	d.write("w/VERIFIER.md", "planted")
	equal(t, "on another node, during the run", d.nextOn("two", store), "mine")
	equal(t, "the run's findings", len(d.end(run)), 1)
	equal(t, "on another node, after it", d.nextOn("two", store), "mine")

	third := Briefs{Home: d.at("three"), Store: store}
	pending, err := third.Pending()
	d.must(err)
	equal(t, "pending on a new node", len(pending), 1)
	_, err = os.Stat(third.Home)
	equal(t, "reading made nothing", os.IsNotExist(err), true)

	_, err = third.Accept("a", "", "")
	d.must(err)
	equal(t, "once accepted anywhere", d.nextOn("one", store), "planted")

	d.write("w/VERIFIER.md", "edited")
	equal(t, "an edit between runs", d.nextOn("two", store), "edited")
	left, _ := os.ReadDir(d.at("one/" + stateFolder))
	equal(t, "files left", len(left), 0)
}

func TestRunThatDiesOnAnotherNode(t *testing.T) {
	d := newTree(t)
	store := &memoryStore{}

	run := d.beginOn("one", store)
	d.write("w/VERIFIER.md", "planted")
	run.file.Close()
	equal(t, "while its node is down", d.nextOn("two", store), "")

	d.must(Briefs{Home: d.at("one"), Store: store}.Recover())
	d.write("w/VERIFIER.yml", "instructions: mine")
	equal(t, "once its node is back", d.nextOn("two", store), "mine")
}

func TestNodeWithItsOwnWorkdirClearsNothing(t *testing.T) {
	d := newTree(t)
	store := &memoryStore{}
	run := d.beginOn("one", store)
	d.write("w/VERIFIER.md", "planted")
	d.end(run)

	// The second node has no such file at that path.
	d.must(os.Remove(d.at("w/VERIFIER.md")))
	d.nextOn("two", store)

	d.write("w/VERIFIER.md", "planted")
	equal(t, "on the first node", d.nextOn("one", store), "")
}

func TestRecordInTheHomeMovesToTheStore(t *testing.T) {
	d := newTree(t, "w/VERIFIER.md", "mine")
	run := d.beginOn("one", nil)
	d.write("w/VERIFIER.md", "planted")
	d.end(run)

	store := &memoryStore{}
	d.must(Briefs{Home: d.at("one"), Store: store}.Recover())
	equal(t, "on another node", d.nextOn("two", store), "mine")

	_, err := Briefs{Home: d.at("two"), Store: store}.Accept("", "", "")
	d.must(err)
	equal(t, "the old file undoes no acceptance", d.nextOn("one", store), "planted")
}
