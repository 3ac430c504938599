// Package cluster tests real daemons on a real PostgreSQL. Each node has a home of
// its own, and all share the folder work/.
package cluster

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "3") // the tests mostly wait for leases, whatever the cores; -parallel overrides it
	rig.Main(m)
}

// node is a home and its daemon. Each has its own model server, so a test knows who asks.
type node struct {
	*rig.Home
	name   string
	model  *rig.Model
	daemon *rig.Process
}

// setup is what all nodes of a test have.
type setup struct {
	nodes  int
	limit  int // model.max_concurrency
	answer func(node string, r rig.Request) rig.Reply
	config string
	files  []string // pairs of a name and a text
}

// homes makes the nodes a, b, c, and starts none.
func (s setup) homes(db *postgres) (all []*node) {
	shared := map[string]string{"work": db.t.TempDir(), "verifier": db.t.TempDir()}
	for i := range s.nodes {
		n := &node{Home: rig.NewHome(db.t), name: string(rune('a' + i))}
		n.model = rig.NewModel(db.t, func(r rig.Request) rig.Reply { return s.answer(n.name, r) })
		n.Env = []string{"NIGHTJAR_DATABASE_NODE=" + n.name}
		for name, folder := range shared {
			if err := os.Symlink(folder, n.Path(name)); err != nil {
				db.t.Fatal(err)
			}
		}
		n.Write("config.yaml", fmt.Sprintf("model: {default: agent, base_url: %q, max_concurrency: %d, max_tokens: 10}\n", n.model.URL, s.limit)+db.config()+s.config)
		for pair := range slices.Chunk(s.files, 2) {
			n.Write(pair[0], pair[1])
		}
		all = append(all, n)
	}
	return all
}

// start starts the nodes at once on a new database, so that they race to migrate it.
func (s setup) start(t *testing.T) (*postgres, []*node) {
	t.Helper()
	db := newPostgres(t, "-F")
	all := s.homes(db)
	serve(all...)
	return db, all
}

func serve(all ...*node) {
	for _, n := range all {
		n.daemon = n.Start("daemon")
	}
	for _, n := range all {
		n.daemon.Await("the daemon is running")
	}
}

func named(all []*node, name string) *node { return all[strings.TrimSpace(name)[0]-'a'] }

func (n *node) nodes() []scheduler.Node { return rig.List[scheduler.Node](n.Home, "nodes") }

func (n *node) with(job string, status jobs.RunStatus) []jobs.Run {
	return slices.DeleteFunc(n.Runs(job), func(run jobs.Run) bool { return run.Status != status })
}

// await waits for some runs of a job with a status, and returns them, newest first.
func (n *node) await(job string, status jobs.RunStatus, count int) (found []jobs.Run) {
	n.T.Helper()
	rig.Until(n.T, fmt.Sprintf("%s has %d runs that are %s", job, count, status), func() bool {
		found = n.with(job, status)
		return len(found) >= count
	})
	return found
}

func (n *node) awaitLines(name string, count int) (lines []string) {
	n.T.Helper()
	rig.Until(n.T, fmt.Sprintf("%s has %d lines", name, count), func() bool {
		lines = strings.Fields(n.Read(name))
		return len(lines) >= count
	})
	return lines
}

func (n *node) awaitSends() {
	n.T.Helper()
	rig.Until(n.T, "no draft is on its way", func() bool {
		return !slices.ContainsFunc(n.Drafts(), func(d jobs.Draft) bool { return d.Status == jobs.DraftApproved || d.Status == jobs.DraftSending })
	})
}

func batchJob(concurrency int) string {
	return fmt.Sprintf(`prompt: Qualify this lead.
input: {files: inbox/*, key: [email], max: 100000, concurrency: %d}
result:
  schema: {type: object, properties: {email: {type: string}, node: {type: string}}, required: [email]}
  table: leads.csv
`, concurrency)
}

// drafting follows batchJob.
const drafting = "  send: [{channel: crm, message: \"{{email}}\"}]\n"

func leads(count int) string {
	var text strings.Builder
	text.WriteString("email,number\n")
	for i := range count {
		fmt.Fprintf(&text, "lead%d@example.com,%d\n", i, i)
	}
	return text.String()
}

// qualify signs its result with the node that asked.
func qualify(node string, r rig.Request) rig.Reply {
	return rig.Use("submit_result", rig.Args{"email": r.Field("email"), "node": node})
}

// gated is a job whose script notes its node, and then waits for the file "go".
const gated = `script: "echo $NIGHTJAR_DATABASE_NODE >> started; until [ -e go ]; do sleep 0.05; done"` + "\nno_agent: true\n"

func webhook(name string, to *rig.Receiver, approval string) string {
	return fmt.Sprintf("channels: {%s: {type: webhook, url: %q, approval: %s}}\n", name, to.URL, approval)
}

// gate keeps requests waiting until it is opened.
type gate struct {
	opened  chan struct{}
	mu      sync.Mutex
	waiting map[string][]string // the items' keys, by node
}

func newGate() *gate { return &gate{opened: make(chan struct{}), waiting: map[string][]string{}} }

func (g *gate) open() { close(g.opened) }

func (g *gate) wait(node string, r rig.Request) {
	select {
	case <-g.opened:
		return
	default:
	}
	g.mu.Lock()
	g.waiting[node] = append(g.waiting[node], r.Field("email"))
	g.mu.Unlock()
	select {
	case <-g.opened:
	case <-r.Context.Done():
	}
}

// at lists the items that a node has brought to the closed gate.
func (g *gate) at(node string) []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.waiting[node])
}

func (g *gate) await(t testing.TB, count int, nodes ...*node) {
	t.Helper()
	for _, n := range nodes {
		rig.Until(t, fmt.Sprintf("%s has %d requests at the gate", n.name, count), func() bool { return len(g.at(n.name)) >= count })
	}
}

// once fails the test for each value that occurs twice.
func once(t testing.TB, what string, values []string) map[string]bool {
	t.Helper()
	seen := map[string]bool{}
	for _, value := range values {
		if seen[value] {
			t.Errorf("%s %s occurs twice", what, value)
		}
		seen[value] = true
	}
	return seen
}

// arrivals lists the item of each draft that a webhook has received.
func arrivals(t testing.TB, at *rig.Receiver) (keys []string) {
	for _, body := range at.Bodies() {
		keys = append(keys, rig.Lines[jobs.Draft](t, body)[0].Item)
	}
	return keys
}

// doers returns the node that did each row of the result table, by key.
func doers(n *node) map[string]string {
	n.T.Helper()
	by := map[string]string{}
	for _, row := range strings.Fields(n.Read("work/leads/leads.csv"))[1:] {
		key, who, _ := strings.Cut(row, ",")
		if by[key] != "" {
			n.T.Errorf("the row %s occurs twice", key)
		}
		by[key] = who
	}
	return by
}

func asked(all []*node) (count int) {
	for _, n := range all {
		count += len(n.model.Requests())
	}
	return count
}
