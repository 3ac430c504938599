package web

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func (s *site) asReviewer(method, path, body string) answer {
	s.T.Helper()
	return s.ask(method, "/api/v1/"+path, body, "Authorization", "Bearer "+reviewerToken)
}

func TestAReviewerReachesOnlyTheirJobsDraftsAndItems(t *testing.T) {
	t.Parallel()
	s := newSite(t, qualify, "jobs/others.yaml", leadsJob, "work/others/inbox/a.csv", leadRows(3))
	otherRun := s.finish(t, "others")
	other := s.Drafts()[0]
	s.finish(t, "leads")
	own := s.Drafts()[3]

	// Every route, aimed at the other job.
	type operation struct{ Security []map[string]any }
	paths := decode[struct {
		Paths map[string]map[string]json.RawMessage
	}](t, s.api(200, "GET", "openapi.json", "")).Paths
	fill := strings.NewReplacer("{name}", "others", "outbox/{id}", "outbox/"+other.ID, "{id}", otherRun.ID)
	for path, methods := range paths {
		for method, raw := range methods {
			if method == "parameters" || path == "/healthz" || path == "/api/v1/events" {
				continue
			}
			var op operation
			if err := json.Unmarshal(raw, &op); err != nil {
				t.Fatal(err)
			}
			got := s.ask(strings.ToUpper(method), fill.Replace(path), "", "Authorization", "Bearer "+reviewerToken)

			isForReviewers := slices.ContainsFunc(op.Security, func(s map[string]any) bool { return s["reviewer"] != nil })
			switch {
			case !isForReviewers || strings.Contains(path, "{name}"):
				equal(t, method+" "+path, got.StatusCode, 403)
			case strings.Contains(path, "{id}"):
				equal(t, method+" "+path, got.StatusCode, 404)
			default:
				equal(t, method+" "+path+" shows another job's lead", strings.Contains(got.body, "lead0@"), false)
			}
		}
	}

	equal(t, "their drafts", len(decode[[]draft](t, s.asReviewer("GET", "outbox?all=true", ""))), 2)
	equal(t, "another job's by id", s.asReviewer("GET", "outbox?id="+other.ID, "").body, "[]\n")
	equal(t, "another job's by run", s.asReviewer("GET", "outbox?run="+otherRun.ID, "").body, "[]\n")
	equal(t, "another job's by name", s.asReviewer("GET", "outbox/cards?job=others", "").StatusCode, 403)
	equal(t, "a transcript's stream", s.asReviewer("GET", "events?run="+otherRun.ID, "").StatusCode, 403)
	equal(t, "running their own job", s.asReviewer("POST", "jobs/leads/trigger", "").StatusCode, 403)
	both := fmt.Sprintf(`{"drafts": [{"id": %q}, {"id": %q}]}`, own.ID, other.ID)
	equal(t, "approving both", s.asReviewer("POST", "outbox/approve", both).StatusCode, 404)

	rejected := decode[jobs.Draft](t, s.asReviewer("POST", "outbox/"+own.ID+"/reject", `{"reason": "Too short."}`))
	equal(t, "events", len(rejected.History), 2)
	equal(t, "who decided", rejected.History[1].By, "ana")
	equal(t, "why", rejected.History[1].Note, "Too short.")
}

func TestAReviewersStreamCountsOnlyTheirDrafts(t *testing.T) {
	t.Parallel()
	s := newSite(t, risky, "jobs/others.yaml", leadsJob, "work/others/inbox/a.csv", leadRows(3))
	req, _ := http.NewRequestWithContext(t.Context(), "GET", s.url+"/api/v1/events", nil)
	req.Header.Set("Authorization", "Bearer "+reviewerToken)
	stream, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	s.finish(t, "others")
	s.finish(t, "leads")

	allowed := regexp.MustCompile(`^(|:|retry: \d+|event: outbox|data: {.*"held":[012],.*})$`)
	lines := bufio.NewScanner(stream.Body)
	for !strings.Contains(lines.Text(), `"held":2`) {
		if !lines.Scan() || !allowed.MatchString(lines.Text()) {
			t.Fatalf("the stream has %q", lines.Text())
		}
	}
}

func TestTokensAndReviewersAreChecked(t *testing.T) {
	t.Parallel()
	for reviewers, want := range map[string]string{
		"{ana: {token_env: SAME, jobs: [a]}}":       "could act as someone else",
		"{operator: {token_env: OTHER, jobs: [a]}}": "give this reviewer another",
	} {
		h := rig.NewHome(t, "config.yaml", "server: {listen: \"127.0.0.1:0\"}\nreviewers: "+reviewers, ".env", "NIGHTJAR_TOKEN="+token+"\nSAME="+token)
		r := h.Try("daemon")
		equal(t, reviewers+": exit status", r.Exit, 2)
		rig.Contains(t, r.Stderr, "config.yaml:2", want)
	}
}

func TestOnlyTheIntakeTokenCountsInAnAddress(t *testing.T) {
	t.Parallel()
	s := newSite(t, qualify)
	post := func(path string) int { return s.ask("POST", "/api/v1/"+path, `{"email": "cy@example.com"}`).StatusCode }
	equal(t, "the intake token", post("jobs/leads/items?token="+intakeToken), 202)
	equal(t, "the operator's", post("jobs/leads/items?token="+token), 401)
	equal(t, "on another route", post("jobs/leads/items/retry?token="+intakeToken), 401)
}

type cards struct {
	Cards []struct {
		Key    string
		Drafts []struct {
			Source    jobs.Item
			SourceNow *jobs.Item `json:"source_now"`
		}
	}
	Total, Drafts, Held int
}

func TestCardsGroupOrderAndSearch(t *testing.T) {
	t.Parallel()
	const twoDrafts = `send: [{channel: crm, data: {lead: "{{email}}"}}, `
	job := strings.NewReplacer("send: [", twoDrafts, "key: [email]", "key: [email], watch: [company], concurrency: 1").Replace(leadsJob)
	s := newSite(t, func(r rig.Request) rig.Reply {
		note := map[bool]string{true: "Only 99 euros", false: "Hello"}[r.Field("company") == "Cog"]
		return rig.Use("submit_result", rig.Args{"email": r.Field("email"), "note": note})
	}, "jobs/leads.yaml", job, "work/leads/inbox/a.csv", "email,company\nada@example.com,Öl & Söhne\nbob@example.com,Bolt\ncy@example.com,Cog\n")
	s.finish(t, "leads")
	get := func(query string) cards { return decode[cards](t, s.api(200, "GET", "outbox/cards?"+query, "")) }

	page := get("limit=2")
	equal(t, "cards in all", page.Total, 3)
	equal(t, "held drafts in all", page.Held, 6)
	equal(t, "the doubtful card", page.Cards[0].Key, "leads/cy@example.com")
	equal(t, "its drafts", len(page.Cards[0].Drafts), 2)
	equal(t, "the next page", get("after=" + page.Cards[1].Key).Cards[0].Key, "leads/bob@example.com")

	for search, drafts := range map[string]int{"%C3%B6L+%26": 2, "EUROS": 2, "example.com": 6, "%25": 0, "company": 0} {
		equal(t, "drafts found by "+search, get("search="+search).Drafts, drafts)
	}
	selected := decode[[]draft](t, s.api(200, "GET", "outbox/cards/held?search=bolt", ""))
	equal(t, "selected by a search", len(selected), 2)
	for _, d := range selected {
		equal(t, "its digest", d.Digest, decode[draft](t, s.api(200, "GET", "outbox/"+d.ID, "")).Digest)
	}

	s.api(202, "POST", "jobs/leads/items", `{"email": "bob@example.com", "company": "Nut"}`)
	bob := get("all=true&search=bob@").Cards[0].Drafts[0]
	equal(t, "the source as it stood", bob.Source.Fields["company"], "Bolt")
	equal(t, "the source now", bob.SourceNow.Fields["company"], "Nut")
}

func TestSendTimesPausesAndSuppression(t *testing.T) {
	t.Parallel()
	s := newSite(t, qualify)
	s.finish(t, "leads")
	d := s.Drafts()[0]
	decide := func(action, body string) jobs.Draft {
		return decode[jobs.Draft](t, s.api(200, "POST", "outbox/"+d.ID+"/"+action, body))
	}

	at := time.Now().Add(48 * time.Hour).Truncate(time.Second).UTC()
	equal(t, "the time to leave", *decide("approve", fmt.Sprintf(`{"at": %q, "delay": "1h"}`, at.Format(time.RFC3339))).SendAt, at)
	equal(t, "after hold", decide("hold", "").Status, jobs.DraftHeld)
	s.api(400, "POST", "outbox/"+d.ID+"/approve", `{"delay": "soon"}`)
	s.api(400, "POST", "outbox/"+d.ID+"/approve", `{"redraft": true}`)

	s.api(400, "POST", "outbox/pause", "")
	rig.Contains(t, s.api(200, "POST", "outbox/pause", `{"channel": "crm"}`).body, `"name":"crm","type":"webhook","paused":true`)
	equal(t, "why it waits", decide("approve", "").Reason, "sending is paused")
	rig.Contains(t, s.api(200, "POST", "suppressions", fmt.Sprintf(`{"address": %q}`, d.To)).body, `"rejected":1`)
	s.api(200, "POST", "outbox/resume", `{"all": true}`)
	s.api(204, "DELETE", "suppressions?address="+d.To, "")
	equal(t, "the draft", s.draft(d.ID).Status, jobs.DraftRejected)
	equal(t, "arrivals", len(s.receiver.Bodies()), 0)
}

func TestPickingAModelLeavesTheVerifiersSwitch(t *testing.T) {
	t.Parallel()
	s := newSite(t, qualify)
	s.api(200, "PATCH", "jobs/leads/verifier", `{"enabled": true}`)
	rig.Contains(t, s.api(200, "PATCH", "jobs/leads/verifier", `{"model": "judge"}`).body, `"override":{"enabled":true,"model":"judge"}`)
}

func TestAnUploadIsSavedOnlyWhereARunReadsIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, qualify, "jobs/leads.yaml", strings.Replace(leadsJob, "inbox/*", "new/*.csv", 1))
	upload := func(status int, name, body string) string {
		return s.api(status, "POST", "jobs/leads/files?name="+name, body).body
	}
	rig.Contains(t, upload(400, "a.txt", "text"), "it reads new/*.csv")
	rig.Contains(t, upload(400, "..%2Fa.csv", leadRows(1)), "no plain file name")
	rig.Contains(t, upload(400, "a.csv", "\x00\x01\x02\xff\x00\x00\x00"), "new/a.csv")

	// A link that leads out of the workdir is not followed.
	outside := t.TempDir()
	if err := os.Symlink(outside, s.Path("work/leads/new")); err != nil {
		t.Fatal(err)
	}
	upload(503, "a.csv", leadRows(1))
	written, _ := os.ReadDir(outside)
	equal(t, "files outside", len(written), 0)

	if err := os.Remove(s.Path("work/leads/new")); err != nil {
		t.Fatal(err)
	}
	rig.Contains(t, upload(201, "a.csv", leadRows(12)), `"path":"new/a.csv"`, `"count":12`)
	equal(t, "the file", s.Read("work/leads/new/a.csv"), leadRows(12))
}
