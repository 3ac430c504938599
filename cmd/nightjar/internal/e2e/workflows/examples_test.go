package workflows

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/demo"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/starter"
	"github.com/nightjar-cron/nightjar/examples"
	"github.com/nightjar-cron/nightjar/jobs"
)

// installed is a home with an example, whose model is the example's script.
func installed(t *testing.T, name, settings string) *rig.Home {
	t.Parallel()
	replies, err := fs.ReadFile(examples.Files(), name+"/replies.yaml")
	if err != nil {
		t.Fatal(err)
	}
	h := rig.NewHome(t, "replies.yaml", string(replies), "config.yaml", "model: {default: s/agent}\nproviders: {s: {script: replies.yaml}}\n"+settings)
	h.Must("init", "--example", name)
	return h
}

func TestInitInstallsEveryExampleAndOverwritesNothing(t *testing.T) {
	t.Parallel()
	h := &rig.Home{T: t, Dir: filepath.Join(t.TempDir(), "new")}
	h.Must("init")
	h.Must("validate")
	help, args := h.Must("init", "--help"), []string{"init"}
	for _, e := range starter.Examples() {
		rig.Contains(t, help, e.Name)
		args = append(args, "--example", e.Name)
	}
	h.Must(args...)
	h.Must("validate")
	equal(t, len(rig.List[any](h, "jobs")), 3)
	rig.Contains(t, h.Must("plugins", "list"), "memory", "status-message", "usage-alert", "voice-transcriber")
	if info, err := os.Stat(h.Path(".env")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf(".env: %v, %v", info, err)
	}

	h.Write("plugins/memory/plugin.yaml", "name: mine\n")
	if err := os.RemoveAll(h.Path("work/crm-intake/inbox")); err != nil {
		t.Fatal(err)
	}
	before := tree(h, ".")
	h.Must(args...)
	equal(t, tree(h, "."), before)
	r := h.Try("init", "--example", "crm-intak")
	equal(t, r.Exit, 2)
	rig.Contains(t, r.Stderr, "crm-intake")
}

func TestInitAddsChannelsToSettingsAsTheyAreWritten(t *testing.T) {
	for name, settings := range map[string]string{
		"none":  "timezone: UTC # mine",
		"empty": "channels: {} # mine\n",
		"flow":  "channels: {crm: {type: file, path: mine.jsonl}}\n",
		"block": "\ufeffchannels:\r\n    # mine\r\n    ops: {type: file, path: ops.jsonl}\r\ntimezone: UTC\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := rig.NewHome(t, "config.yaml", settings)
			h.Must("init", "--example", "crm-intake")
			h.Must("validate")
			rig.Contains(t, h.Read("config.yaml"), "mine", "followup:")
		})
	}
}

func TestCRMIntake(t *testing.T) {
	h := installed(t, "crm-intake", "")
	r := h.Try("run", "crm-intake")
	lacks(t, r.Stderr, "warning")
	equal(t, h.Runs("crm-intake")[0].Items, jobs.ItemCounts{Done: 5, Duplicate: 1})
	rig.Contains(t, h.Read("work/crm-intake/leads.csv"), "offers@rankboost.example.com", "spam")
	h.Must("outbox", "approve", "--all")
	updates, mails := h.Read("sent/crm.jsonl"), h.Read("sent/followup.jsonl")
	equal(t, []int{strings.Count(updates, "\n"), strings.Count(mails, "\n")}, []int{4, 3})
	lacks(t, updates+mails, "rankboost")
	rig.Contains(t, mails, `"to":"theo@cratewell.example.com"`, "form-1042@example.com")
	run(h, "crm-intake", jobs.Skipped)
}

func TestCRMRecipeMakesAnUpsert(t *testing.T) {
	recipe := rig.Recipe(t, "crm-intake.md", "channels:\n  crm:\n")
	rec := rig.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer synthetic" || r.URL.Path != "/crm/objects/2026-09/contacts/batch/upsert" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	if !strings.Contains(recipe, "https://api.hubapi.com") {
		t.Fatal("the recipe's address has changed")
	}
	h := installed(t, "crm-intake", strings.ReplaceAll(recipe, "https://api.hubapi.com", rec.URL))
	h.Env = []string{"HUBSPOT_TOKEN=synthetic"}
	run(h, "crm-intake", jobs.OK)
	for _, d := range h.Drafts() {
		if d.Channel == "crm" && d.Item == "jonas@moosgrund.example.com" {
			h.Must("outbox", "approve", d.ID)
		}
	}
	sameJSON(t, strings.Join(rec.Bodies(), ""), `{"inputs":[{"id":"jonas@moosgrund.example.com","idProperty":"email","properties":{
		"email":"jonas@moosgrund.example.com","firstname":"Jonas","lastname":"Beispiel","company":"Hotel Moosgrund","lead_tier":"warm"}}]}`)
}

func TestContentRepurposing(t *testing.T) {
	const job, article = "content-repurposing", "work/content-repurposing/inbox/publish-the-rota-early.md"
	h := installed(t, job, "")
	equal(t, run(h, job, jobs.OK).Drafts, 6)
	for _, item := range rig.List[jobs.Item](h, "items", job) {
		for _, piece := range []string{"thread.md", "linkedin.md", "newsletter.md"} {
			if h.Read(filepath.Join("work", job, "out", item.ID, piece)) == "" {
				t.Errorf("%s has no %s", item.Key, piece)
			}
		}
	}
	h.Write(article, h.Read(article)+"\nAn afterthought.\n")
	equal(t, run(h, job, jobs.OK).Items.Done, 1)
	equal(t, strings.Count(statuses(h), "expired"), 3)

	m := rig.NewModel(t, rig.Script(submit(rig.Args{"title": "T", "link": "", "key_quote": "Three habits made it stick.",
		"thread": []string{"a", "b", strings.Repeat("c", 281)}, "linkedin": "L", "newsletter": "N"}), rig.Say("I give up.")))
	h.Write("config.yaml", m.Config()+h.Read("config.yaml")[strings.Index(h.Read("config.yaml"), "channels:"):])
	h.Write(article, h.Read(article)+"Another.\n")
	run(h, job, jobs.Failed)
	rig.Contains(t, m.Requests()[1].Last(), "thread", "280")
}

func TestApprovedPostsTakeOneSlotEach(t *testing.T) {
	h := installed(t, "content-repurposing", "")
	run(h, "content-repurposing", jobs.OK)
	h.Must("outbox", "approve", "--all")

	days := map[string]bool{}
	for _, d := range h.Drafts() {
		if d.Channel == "social" {
			at := *cmp.Or(d.SentAt, d.SendAt)
			equal(t, at.UTC().Hour(), 9)
			days[at.UTC().Format(time.DateOnly)] = true
		}
	}
	equal(t, len(days), 4)
}

func TestPostizRecipeKeepsEachPostWhole(t *testing.T) {
	t.Parallel()
	postiz := rig.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		status := http.StatusCreated
		if r.Header.Get("Authorization") != "synthetic" || r.URL.Path != "/public/v1/posts" {
			status = http.StatusUnauthorized
		}
		w.WriteHeader(status)
	})
	m := rig.NewModel(t, rig.Script(submit(rig.Args{"title": "T", "link": "", "key_quote": "Three habits made it stick.",
		"thread": []string{"One.\n\nStill one.", `Q&A: "a" <b`, "Last."}, "linkedin": "L\n\n<i>", "newsletter": "N"})))
	recipe := rig.Recipe(t, "content-repurposing.md", "channels:\n  social:\n")
	recipe = strings.NewReplacer("https://api.postiz.com", postiz.URL, "0 9 * * mon-fri", "* * * * * *").Replace(recipe)
	h := rig.NewHome(t, "config.yaml", m.Config()+recipe, ".env", "POSTIZ_KEY=synthetic\n")
	h.Must("init", "--example", "content-repurposing")
	h.Write("work/content-repurposing/inbox/feed.xml", `<rss version="2.0"><channel><title>Blog</title></channel></rss>`)

	run(h, "content-repurposing", jobs.OK)
	h.Must("outbox", "approve", "--all")
	h.Daemon()
	rig.Until(t, "all are sent", func() bool { return statuses(h) == "sent sent sent" })

	thread, post := gjson.Parse(postiz.Bodies()[0]), gjson.Parse(postiz.Bodies()[1])
	equal(t, thread.Get("type").Str, "now")
	if _, err := time.Parse(time.RFC3339, thread.Get("date").Str); err != nil {
		t.Error(err)
	}
	sameJSON(t, thread.Get("posts").Raw, `[{"integration":{"id":"X_ID"},"settings":{"who_can_reply_post":"everyone"},"value":[
		{"content":"<p>One.\n\nStill one.</p>","image":[]},{"content":"<p>Q&amp;A: &#34;a&#34; &lt;b</p>","image":[]},{"content":"<p>Last.</p>","image":[]}]}]`)
	sameJSON(t, post.Get("posts").Raw, `[{"integration":{"id":"LINKEDIN_ID"},"settings":{},"value":[{"content":"<p>L\n\n&lt;i&gt;</p>","image":[]}]}]`)
}

func TestMorningDigest(t *testing.T) {
	h := installed(t, "morning-digest", "")
	run(h, "morning-digest", jobs.OK)
	run(h, "morning-digest", jobs.OK)
	h.Write("work/morning-digest/tickets.csv", "number,status\n314,closed\n")
	run(h, "morning-digest", jobs.Skipped)
	digests := rig.Lines[jobs.Draft](t, h.Read("sent/digest.jsonl"))
	equal(t, len(digests), 2)
	rig.Contains(t, digests[0].Message, "First: 314")
	rig.Contains(t, digests[1].Message, "Still first")
}

// stage is a user's home, with the scratch home of a demo beside it.
func stage(t *testing.T, files ...string) *rig.Home {
	t.Parallel()
	h := rig.NewHome(t, files...)
	h.Env = []string{"TMPDIR=" + t.TempDir()}
	return h
}

func checkDemo(t *testing.T, out string) {
	t.Helper()
	rig.Contains(t, out, "scripted stand-in", "crm-intake: ok", "content-repurposing: ok", "13 drafts held",
		"denied", "rm -rf ../../inbox", "(caution): recursive_delete", "(blocker)", "corrected", "outbox review")
	if lines := strings.Count(out, "\n"); lines > 40 {
		t.Errorf("%d lines", lines)
	}
}

func TestDemo(t *testing.T) {
	h := stage(t, "config.yaml", "not: [valid")
	h.Env = append(h.Env, "NIGHTJAR_YOLO_MODE=1")
	before := tree(h, ".")
	r := h.Try("demo")
	equal(t, []any{r.Exit, r.Stderr}, []any{0, ""})
	checkDemo(t, r.Stdout)
	equal(t, tree(h, "."), before)

	_, dir, _ := strings.Cut(r.Stdout, "NIGHTJAR_HOME=")
	dir, _, _ = strings.Cut(dir, "\n")
	scratch := &rig.Home{T: t, Dir: strings.Trim(dir, "'")}
	rig.Contains(t, scratch.Must("report"), "crm-intake")
	scratch.Must("outbox", "approve", "--all")
	rig.Contains(t, scratch.Read("sent/followup.jsonl"), "180 nurses")
	lacks(t, scratch.Read("sent/followup.jsonl"), "20% off")
	rig.Contains(t, scratch.Read("work/crm-intake/inbox/web-form-export.csv"), "Mara")
}

func TestDemoWithAModelIsHonest(t *testing.T) {
	m := rig.NewModel(t, rig.Script(rig.Say("I cannot do this.")))
	h := stage(t, "config.yaml", m.Config()+"channels: {crm: {type: file, path: mine.jsonl}}\n")
	r := h.Try("demo", "--model", "weak")
	equal(t, []any{r.Exit, last(m).Model}, []any{1, "weak"})
	rig.Contains(t, r.Stdout, "The model is weak", "crm-intake: failed", "without a result")
	lacks(t, r.Stdout, "stand-in")
}

func TestDemoServesItsNight(t *testing.T) {
	p := stage(t).Start("demo", "--serve", "--json")
	p.Await("\n")
	night := rig.Lines[demo.Night](t, p.Output())[0]
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, night.URL+"/api/v1/outbox", nil)
	for _, c := range []struct {
		token  string
		status int
	}{{"wrong", http.StatusUnauthorized}, {night.Token, http.StatusOK}} {
		req.Header.Set("Authorization", fmt.Sprint("Bearer ", c.token))
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		equal(t, resp.StatusCode, c.status)
	}
	p.Stop()
}
