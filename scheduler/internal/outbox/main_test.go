package outbox

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/approval/channel"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/logs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/calendar"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

// monday is 06:00 UTC.
var monday = time.Date(2027, 3, 1, 6, 0, 0, 0, time.UTC)

// box is an outbox on a real ledger and a fake clock. It makes no real try.
type box struct {
	Outbox
	t     testing.TB
	clock *clockwork.FakeClock
	job   *jobs.Job
}

// newBox has the channels mail and crm. keys are more of mail's.
func newBox(t testing.TB, keys string) *box {
	b := &box{t: t, clock: clockwork.NewFakeClockAt(monday)}
	var node yaml.Node
	b.must(yaml.Unmarshal([]byte("{crm: {type: file, path: crm}, mail: {type: email, host: localhost, from: us@example.com, "+keys+"}}"), &node))
	channels, err := channel.Decode("config.yaml", node.Content[0], func(string) string { return "" })
	b.must(err)
	times, err := calendar.Parse(channels["mail"].Window, channels["mail"].Slots, channels["mail"].Timezone, time.UTC)
	b.must(err)

	b.Outbox = New(&services.Set{Home: t.TempDir(), Channels: channels, Calendars: map[string]calendar.Calendar{"mail": times}, DraftExpiry: 14 * 24 * time.Hour})
	b.job = &jobs.Job{Name: "leads"}
	b.job.Result.Send = []jobs.ResultSend{{Channel: "mail", Remind: jobs.Remind{After: 72 * time.Hour, Times: 2}}, {Channel: "crm"}}
	b.job.Input.Contact = []string{"email"}
	b.open()
	return b
}

func (b *box) open() {
	l, err := ledger.Open(ledger.Config{Home: b.set.Home, Clock: b.clock})
	b.must(err)
	b.t.Cleanup(l.Close)
	b.must(l.Join(false, func() {}))
	b.set.Journal = &journal.Journal{Ledger: l, Logs: logs.Open(logs.Config{}), Tell: func(string, string) {}}
}

// another is a second process on the same ledger.
func (b *box) another() *box {
	other := *b
	other.Outbox = New(&services.Set{Home: b.set.Home, Channels: b.set.Channels, Calendars: b.set.Calendars, DraftExpiry: b.set.DraftExpiry})
	other.open()
	return &other
}

func (b *box) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *box) write(change func(*ledger.Tx)) {
	b.t.Helper()
	b.must(b.set.Ledger.Commit(func(tx *ledger.Tx) error {
		change(tx)
		return nil
	}))
}

func (b *box) drafts(q ledger.DraftQuery) []jobs.Draft {
	b.t.Helper()
	drafts, err := ledger.Read(b.set.Ledger, func(r *ledger.Reader) []jobs.Draft { return b.View(r, r.Drafts(q)) })
	b.must(err)
	return drafts
}

func (b *box) get(id string) jobs.Draft { return b.drafts(ledger.DraftQuery{Prefix: id})[0] }

// statuses gives those of all drafts, oldest first.
func (b *box) statuses() string {
	var all []string
	for _, d := range b.drafts(ledger.DraftQuery{}) {
		all = append(all, string(d.Status))
	}
	return strings.Join(all, " ")
}

func mailTo(address string) Proposal {
	return Proposal{Draft: jobs.Draft{Kind: jobs.KindMessage, Channel: "mail", To: address, Message: "Hello"}, Entry: 1, RemindAfter: 72 * time.Hour}
}

func crmUpdate() Proposal {
	return Proposal{Draft: jobs.Draft{Kind: jobs.KindMessage, Channel: "crm", Data: []byte(`{"score":1}`)}, Entry: 2}
}

func (b *box) add(p Proposal) (id string) {
	b.write(func(tx *ledger.Tx) { id = b.post(tx, journal.Ref{Job: "leads"}, p, ledger.Facts{}).ID })
	return id
}

func (b *box) decide(d Decision, id string) error {
	d.Shown = []jobs.Draft{b.get(id)}
	_, err := b.Decide(b.t.Context(), d)
	return err
}

func (b *box) approved(p Proposal) string {
	b.t.Helper()
	id := b.add(p)
	b.must(b.decide(Decision{Action: Approve}, id))
	return id
}

// begin starts a try on the channel mail, and returns its draft's id, if one may leave.
func (b *box) begin() (id string) {
	b.write(func(tx *ledger.Tx) {
		if d, _ := b.claim(tx, "mail"); d.Status == jobs.DraftSending {
			id = d.ID
		}
	})
	return id
}

func (b *box) end(id string, failure error) (recorded bool) {
	b.write(func(tx *ledger.Tx) { _, recorded = b.endTry(tx, id, "250 ok", failure) })
	return recorded
}

// sendAll sends what may leave now, and returns how many.
func (b *box) sendAll() (sent int) {
	for id := b.begin(); id != ""; id = b.begin() {
		b.end(id, nil)
		sent++
	}
	return sent
}

// receive stores an item from ann, as the intake would.
func (b *box) receive(key string, fields ...string) ledger.Item {
	it := ledger.Item{Item: jobs.Item{Job: "leads", Key: key, Contact: "ann@example.com", Fields: map[string]string{"email": "ann@example.com"}}}
	for i := 0; i < len(fields); i += 2 {
		it.Fields[fields[i]] = fields[i+1]
	}
	it.Input = ledger.Input{Type: "mail", Fields: it.Fields}
	it.Automatic = IsAutomatic(it.Input)

	b.write(func(tx *ledger.Tx) {
		tx.AddItem(it)
		b.NewInput(tx, it)
	})
	return it
}

// run does every item that waits, each with these drafts, and returns the latest draft's id.
func (b *box) run(drafts ...Proposal) string {
	b.write(func(tx *ledger.Tx) {
		run, _ := tx.AddRun(ledger.NewRun{Job: "leads", Trigger: "manual", Status: jobs.Running, Own: true})
		tx.OpenBatch(run, ledger.Batch{Lanes: 1, Room: 100}, 0, 0)
		b.StartReminders(tx, b.job)
		for claim := tx.NextItem(run.ID); claim.Item != nil; claim = tx.NextItem(run.ID) {
			tx.EndItem(*claim.Item, ledger.ItemEnding{Status: jobs.OK, Result: []byte("{}")})
			b.PostItem(tx, b.job, Done{Item: *claim.Item, Drafts: drafts, Facts: tx.Facts("leads", claim.Item.Key)})
		}
	})
	all := b.drafts(ledger.DraftQuery{})
	return all[len(all)-1].ID
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("want %q in %q", part, text)
	}
}
