package night

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

var (
	kills = flag.Int("kills", 20, "how often each of the TestKills tests kills")
	seed  = flag.Uint64("seed", 1, "the seed of the TestKills tests")
)

// outOfWork is how long a daemon may give no sign before it is killed all the same.
const outOfWork = 1500 * time.Millisecond

// once fails the test for each value that occurs twice, and returns the set.
func once(t *testing.T, what string, values []string) map[string]bool {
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

// moodyCRM keeps each draft that it is sent, and then answers every third with an error or not at all.
type moodyCRM struct {
	url     string
	mu      sync.Mutex
	items   []string
	arrived map[string]time.Time // by the draft's id
	spoilt  int
}

func newMoodyCRM(t *testing.T, killer *rig.Killer) *moodyCRM {
	crm := &moodyCRM{arrived: map[string]time.Time{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var d jobs.Draft
		if text, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(text, &d) != nil {
			return // cut off by a kill
		}

		crm.mu.Lock()
		defer crm.mu.Unlock()
		crm.items = append(crm.items, d.Item)
		crm.arrived[d.ID] = time.Now()
		killer.Sign()
		if len(crm.items)%3 > 0 {
			return
		}

		crm.spoilt++
		statuses := []int{http.StatusInternalServerError, http.StatusBadGateway, http.StatusGatewayTimeout}
		if crm.spoilt%4 == len(statuses) {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(statuses[crm.spoilt%4])
	}))
	t.Cleanup(server.Close)
	crm.url = server.URL
	return crm
}

// check holds the drafts that were to be sent against what arrived, and returns how many are unknown.
func (crm *moodyCRM) check(t *testing.T, drafts []jobs.Draft) (unknown int) {
	t.Helper()
	crm.mu.Lock()
	defer crm.mu.Unlock()
	once(t, "the send for", crm.items)

	for _, d := range drafts {
		_, arrived := crm.arrived[d.ID]
		switch {
		case d.Status == jobs.DraftUnknown:
			unknown++
		case arrived != (d.Status == jobs.DraftSent), d.Status == jobs.DraftFailed:
			t.Errorf("the draft for %s is %s, and arrived is %v", d.Item, d.Status, arrived)
		}
	}
	if unknown < crm.spoilt {
		t.Errorf("%d answers were errors, and only %d drafts are unknown", crm.spoilt, unknown)
	}
	return unknown
}

func onItsWay(d jobs.Draft) bool {
	return d.Status == jobs.DraftApproved || d.Status == jobs.DraftSending
}

func signingModel(t *testing.T, killer *rig.Killer) *rig.Model {
	return rig.NewModel(t, func(r rig.Request) rig.Reply {
		killer.Sign()
		return qualify(r)
	})
}

// checkEachDoneOnce returns how many of the job's runs were interrupted.
func checkEachDoneOnce(t *testing.T, h *rig.Home, total int) (interrupted int) {
	t.Helper()
	for _, item := range rig.List[jobs.Item](h, "items", "leads") {
		if item.Status != jobs.ItemDone || item.Attempts != 0 {
			t.Errorf("%s is %s, after %d failures", item.Key, item.Status, item.Attempts)
		}
	}

	runs := h.Runs("leads")
	done := 0
	for _, run := range runs {
		done += run.Items.Done
	}
	var keys []string
	for _, d := range h.Drafts() {
		keys = append(keys, d.Item)
	}
	rows := once(t, "the row", strings.Fields(h.Read("work/leads/leads.csv"))[1:])
	drafts := once(t, "the draft for", keys)
	if len(rows) != total || len(drafts) != total || done != total {
		t.Errorf("%d items gave %d rows, %d drafts and %d done marks", total, len(rows), len(drafts), done)
	}

	interrupted = len(where(runs, jobs.Interrupted))
	if open := len(where(runs, jobs.Running)); open > 0 || interrupted == 0 {
		t.Errorf("%d runs are still running, and %d were interrupted", open, interrupted)
	}
	return interrupted
}

const draftingJob = batchJob + "  send: [{channel: crm, message: \"{{email}}\"}]\n"

func TestKillsInBatches(t *testing.T) {
	t.Parallel()
	const rowsAKill = 3 // few enough that the daemons keep up, so that kills also hit the end of a batch
	killer := rig.NewKiller(*seed)
	model := signingModel(t, killer)
	crm := newMoodyCRM(t, killer)
	h := rig.NewHome(t,
		"config.yaml", model.Config()+fmt.Sprintf("channels: {crm: {type: webhook, url: %q, approval: none}}\n", crm.url),
		"jobs/leads.yaml", draftingJob+"schedule: \"* * * * * *\"\n",
		"jobs/tick.yaml", `{schedule: "* * * * * *", catch_up: all, script: "echo $NIGHTJAR_SCHEDULED_AT >> slots", no_agent: true}`)

	for i := range *kills {
		h.Write(fmt.Sprintf("work/leads/inbox/%04d.csv", i), leads(max(i*rowsAKill-2, 0), (i+1)*rowsAKill)) // each export repeats some rows
		killer.Strike(h, 3*rowsAKill, outOfWork)
	}

	total := *kills * rowsAKill
	daemon := h.Daemon()
	rig.Until(t, "every item is done and sent", func() bool {
		return strings.Count(h.Read("work/leads/leads.csv"), "@") >= total && !slices.ContainsFunc(h.Drafts(), onItsWay)
	})
	daemon.Stop()

	interrupted := checkEachDoneOnce(t, h, total)
	unknown := crm.check(t, h.Drafts())
	if len(crm.items)+unknown < total {
		t.Errorf("%d of %d drafts arrived, and %d are unknown", len(crm.items), total, unknown)
	}
	slots := once(t, "the slot", strings.Fields(h.Read("work/tick/slots")))
	if open := where(h.Runs("tick"), jobs.Running); len(open) > 0 {
		t.Errorf("still running: %+v", open)
	}
	t.Logf("%d kills: %d items, %d interrupted runs, %d model requests, %d received, %d of them answered badly, %d unknown, %d slots",
		*kills, total, interrupted, len(model.Requests()), len(crm.items), crm.spoilt, unknown, len(slots))
}

func TestKillsWhileFetching(t *testing.T) {
	t.Parallel()
	const pageSize = 100
	killer := rig.NewKiller(*seed)
	box := rig.NewIMAP(t)
	var published atomic.Int64 // by the feed and by the API, each

	site := http.NewServeMux()
	site.HandleFunc("/feed", func(w http.ResponseWriter, r *http.Request) {
		killer.Sign()
		count := published.Load()
		var entries []rig.Args
		for i := range count {
			entries = append(entries, rig.Args{"id": fmt.Sprint(i), "title": fmt.Sprintf("feed%d@example.com", i), "content_text": "Text."})
		}
		text, _ := json.Marshal(rig.Args{"version": "https://jsonfeed.org/version/1.1", "title": "News", "items": entries})
		w.Header().Set("ETag", fmt.Sprintf(`"%d"`, count))
		w.Header().Set("Content-Type", "application/feed+json")
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(string(text)))
	})
	site.HandleFunc("/contacts", func(w http.ResponseWriter, r *http.Request) {
		killer.Sign()
		from, _ := strconv.ParseInt(r.FormValue("from"), 10, 64)
		page := rig.Args{}
		contacts := []rig.Args{}
		for i := from; i < min(from+pageSize, published.Load()); i++ {
			contacts = append(contacts, rig.Args{"email": fmt.Sprintf("api%d@example.com", i)})
		}
		if len(contacts) == pageSize {
			page["next"] = fmt.Sprintf("http://%s/contacts?from=%d", r.Host, from+pageSize)
		}
		page["results"] = contacts
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(page)
	})
	server := httptest.NewServer(site)
	t.Cleanup(server.Close)

	model := rig.NewModel(t, func(r rig.Request) rig.Reply {
		return rig.Use("submit_result", rig.Args{"email": r.Field("email") + r.Field("title") + r.Field("reply_address")})
	})
	sources := fmt.Sprintf("imap: %s, feeds: [%q], http: {url: %q, items: results, next: next}, key: [email, message_id, id]",
		box.Config(), server.URL+"/feed", server.URL+"/contacts")
	h := rig.NewHome(t, ".env", box.Env(),
		"config.yaml", model.Config()+"channels: {crm: {type: file, path: sent.jsonl}}\n",
		"jobs/leads.yaml", strings.Replace(draftingJob, "files: inbox/*, key: [email]", sources, 1)+"schedule: \"* * * * * *\"\n")

	for i := range *kills {
		published.Add(1)
		box.Deliver(time.Now(), fmt.Sprintf("From: mail%d@example.com\r\nMessage-ID: <%d@example.com>\r\nSubject: Prices\r\n\r\nHow much?\r\n", i, i))
		killer.Strike(h, 2, outOfWork)
	}

	total := *kills * 3
	daemon := h.Daemon()
	rig.Until(t, "every item is done", func() bool { return strings.Count(h.Read("work/leads/leads.csv"), "@") >= total })
	daemon.Stop()
	t.Logf("%d kills: %d items, %d interrupted runs", *kills, total, checkEachDoneOnce(t, h, total))
}

func TestKillsAmongRedraftsAndTimedSends(t *testing.T) {
	t.Parallel()
	killer := rig.NewKiller(*seed)
	crm := newMoodyCRM(t, killer)
	h := rig.NewHome(t,
		"config.yaml", signingModel(t, killer).Config()+fmt.Sprintf("channels: {crm: {type: webhook, url: %q}}\n", crm.url),
		"jobs/leads.yaml", draftingJob, "work/leads/inbox/a.csv", leads(0, *kills))
	want(t, h.Run("leads"), jobs.OK, "")

	// Each round has two kills, sends one draft back, and approves another for a little later.
	random := rand.New(rand.NewPCG(*seed, 1))
	notBefore := map[string]time.Time{}
	sentBack := map[string]bool{}
	for pair := range slices.Chunk(h.Drafts()[:*kills/2*2], 2) {
		daemon := h.Daemon()
		at := time.Now().Add(time.Duration(200+random.IntN(200)) * time.Millisecond).Truncate(time.Millisecond)
		notBefore[pair[0].ID] = at
		sentBack[pair[1].ID] = true
		// On a slow machine the draft may be unknown before the command ends, which then exits 1.
		approval := h.Try("outbox", "approve", pair[0].ID, "--at", at.Format(time.RFC3339Nano))
		if approval.Exit != 0 && !strings.Contains(approval.Stdout, "unknown") {
			t.Fatalf("cannot approve: %+v", approval)
		}
		h.Must("outbox", "reject", pair[1].ID, "--reason", "Shorter.", "--redraft")
		<-time.After(time.Duration(random.IntN(20_000)) * time.Microsecond)
		daemon.Kill()
		killer.Strike(h, 2, 500*time.Millisecond)
	}

	daemon := h.Daemon()
	rig.Until(t, "all are redrafted or sent", func() bool {
		drafts := h.Drafts()
		return len(drafts) >= *kills+len(sentBack) && !slices.ContainsFunc(drafts, onItsWay)
	})
	daemon.Stop()

	var replaced []string
	for _, d := range h.Drafts() {
		if d.Replaces != "" && (!sentBack[d.Replaces] || d.Status != jobs.DraftHeld) {
			t.Errorf("the redraft for %s is %s, and replaces %s", d.Item, d.Status, d.Replaces)
		}
		if d.Replaces != "" {
			replaced = append(replaced, d.Replaces)
		}
		if _, approved := notBefore[d.ID]; approved && d.Status != jobs.DraftSent && d.Status != jobs.DraftUnknown {
			t.Errorf("the approved draft for %s is %s", d.Item, d.Status)
		}
	}
	if len(once(t, "a redraft of", replaced)) != len(sentBack) || len(h.Drafts()) != *kills+len(sentBack) {
		t.Errorf("%d drafts were sent back, and %d replaced; there are %d in all", len(sentBack), len(replaced), len(h.Drafts()))
	}
	unknown := crm.check(t, h.Drafts())
	for id, arrived := range crm.arrived {
		if at, approved := notBefore[id]; !approved || arrived.Before(at) {
			t.Errorf("draft %s arrived at %s; approved is %v, for %s", id, arrived, approved, at)
		}
	}
	t.Logf("%d kills: %d redrafts, %d timed sends, %d received, %d unknown", 2*len(sentBack), len(replaced), len(notBefore), len(crm.items), unknown)
}

func TestKillsOfRunsAndTheirUndo(t *testing.T) {
	t.Parallel()
	const files = 30
	var vandalise rig.Reply
	original := map[string]string{}
	h := rig.NewHome(t, "jobs/tidy.yaml", "prompt: Tidy.\ntools: [write_file]\n")
	for i := range files {
		name := fmt.Sprintf("%d.txt", i)
		if i%3 > 0 {
			original[name] = "mine " + name
			h.Write("work/tidy/"+name, original[name])
		}
		vandalise.Calls = append(vandalise.Calls, rig.Call{Name: "write_file", Args: rig.Args{"path": name, "content": "the agent's"}})
	}
	h.Write("config.yaml", rig.NewModel(t, rig.Script(vandalise, rig.Say("Tidied."))).Config())

	// A first round with no kill shows how long each command lives.
	random := rand.New(rand.NewPCG(*seed, 2))
	lives := map[string]time.Duration{}
	killed := map[string]int{}
	start := func(args ...string) {
		began := time.Now()
		process := h.Start(args...)
		if life, known := lives[args[0]]; known {
			<-time.After(life/4 + time.Duration(random.Int64N(int64(life*3/4))))
			process.Kill()
		}
		if process.Wait() < 0 {
			killed[args[0]]++
		} else {
			lives[args[0]] = time.Since(began)
		}
	}

	for killed["run"]+killed["undo"] < *kills {
		before := len(h.Runs("tidy"))
		start("run", "tidy")
		if runs := h.Runs("tidy"); len(runs) > before {
			start("undo", runs[0].ID)
			h.Try("undo", runs[0].ID) // a run that was killed before its first call has nothing to undo
		}

		entries, _ := os.ReadDir(h.Path("work/tidy"))
		for _, entry := range entries {
			if text := h.Read("work/tidy/" + entry.Name()); text != original[entry.Name()] || text == "" {
				t.Fatalf("after %v kills, %s holds %q", killed, entry.Name(), text)
			}
		}
		if len(entries) != len(original) {
			t.Fatalf("after %v kills, %d of %d files are there", killed, len(entries), len(original))
		}
	}
	t.Logf("%d kills: %d of a run, %d of its undo", killed["run"]+killed["undo"], killed["run"], killed["undo"])
}
