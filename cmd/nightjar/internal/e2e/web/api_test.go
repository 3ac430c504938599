package web

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

type draft struct {
	ID, Digest, Message string
	Status              jobs.DraftStatus
}

// risky tries a command that is denied, and then does its work.
func risky(r rig.Request) rig.Reply {
	if r.Turn() == 0 {
		return rig.Use("terminal", rig.Args{"command": "rm -rf ./old"})
	}
	return qualify(r)
}

// closed makes an object's schema refuse the fields that it does not name.
func closed(schema any) {
	switch node := schema.(type) {
	case []any:
		for _, member := range node {
			closed(member)
		}
	case map[string]any:
		for _, member := range node {
			closed(member)
		}
		if node["type"] == "object" && node["properties"] != nil {
			node["additionalProperties"] = false
		}
	}
}

func TestAnswersMatchTheDocument(t *testing.T) {
	s := newSite(t, risky, "jobs/broken.yaml", "promt: x\n", "jobs/nightly.yaml", "schedule: 0 3 1 1 *\nscript: exit 1\nno_agent: true\n")
	run := s.finish(t, "leads")
	s.finish(t, "nightly")
	text := strings.ReplaceAll(s.api(200, "GET", "openapi.json", "").body, "#/components/schemas/", "#/$defs/")
	var document struct {
		Components struct{ Schemas map[string]any }
		Paths      map[string]struct {
			Get struct {
				Responses map[string]struct {
					Content map[string]struct{ Schema map[string]any }
				}
			}
		}
	}
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		t.Fatal(err)
	}
	closed(document.Components.Schemas)
	s.api(200, "POST", "suppressions", `{"address": "example.org"}`)
	s.ask("POST", "/api/v1/jobs/leads/lessons", `{"text": "Be brief."}`, "Authorization", "Bearer "+token)
	filled, checked := strings.NewReplacer("/api/v1/", "", "items/history", "items/history?key=ada@example.com", "runs/{id}", "runs/"+run.ID, "{id}", s.Drafts()[0].ID, "{name}", "leads"), 0
	for path, item := range document.Paths {
		root := item.Get.Responses["200"].Content["application/json"].Schema
		if root == nil {
			continue
		}
		root["$defs"] = document.Components.Schemas
		var schema jsonschema.Schema
		data, _ := json.Marshal(root)
		if err := json.Unmarshal(data, &schema); err != nil {
			t.Fatal(err)
		}
		resolved, err := schema.Resolve(nil)
		if err != nil {
			t.Fatal(path, err)
		}
		got := s.api(200, "GET", filled.Replace(path), "")
		if err := resolved.Validate(decode[any](t, got)); err != nil || (len(got.body) < 10 && path != "/api/v1/runs/open") {
			t.Errorf("%s: %v\n%s", path, err, got.body)
		}
		checked++
	}
	equal(t, "routes checked", checked, 22)
}

func TestListsComeInPages(t *testing.T) {
	s := newSite(t, risky, "jobs/other.yaml", "script: echo\nno_agent: true\n")
	run := s.finish(t, "leads")
	s.finish(t, "other")
	for _, path := range []string{"runs", "runs/" + run.ID + "/steps", "jobs", "jobs/leads/items", "outbox", "findings"} {
		var paged []json.RawMessage
		for next := path + "?limit=1"; next != ""; {
			page := s.api(200, "GET", next, "")
			paged = append(paged, decode[[]json.RawMessage](t, page)...)
			next, _, _ = strings.Cut(strings.TrimPrefix(page.Header.Get("Link"), "</api/v1/"), ">")
		}
		whole := decode[[]json.RawMessage](t, s.api(200, "GET", path, ""))
		if equal(t, path, fmt.Sprintf("%s", paged), fmt.Sprintf("%s", whole)); len(whole) < 2 {
			t.Errorf("%s has too few to page", path)
		}
	}
	rig.Contains(t, s.api(400, "GET", "runs?status=fine", "").body, "fine", "over_budget")
	s.api(404, "GET", "runs/ffffffffffffffff", "")
}

func TestApprovalCoversWhatWasShown(t *testing.T) {
	s := newSite(t, qualify)
	s.finish(t, "leads")
	shown := decode[[]draft](t, s.api(200, "GET", "outbox", ""))
	first, second := shown[0], shown[1]
	edited := decode[draft](t, s.api(200, "PATCH", "outbox/"+first.ID, `{"message": "Changed."}`))
	equal(t, "an edited draft", edited.Status, jobs.DraftHeld)

	s.api(409, "POST", "outbox/"+first.ID+"/approve", fmt.Sprintf(`{"digest": %q}`, first.Digest))
	s.api(409, "POST", "outbox/approve", fmt.Sprintf(`{"drafts": [{"id": %q, "digest": %q}, {"id": %q, "digest": %q}]}`, second.ID, second.Digest, first.ID, first.Digest))
	equal(t, "held after both refusals", len(decode[[]draft](t, s.api(200, "GET", "outbox?status=held", ""))), 2)

	s.api(200, "POST", "outbox/"+second.ID+"/reject", "")
	s.api(200, "POST", "outbox/"+first.ID+"/approve", "") // a client may leave the digest out
	rig.Until(t, "it is sent", func() bool {
		return decode[draft](t, s.api(200, "GET", "outbox/"+first.ID, "")).Status == jobs.DraftSent
	})
	s.api(409, "POST", "outbox/"+first.ID+"/approve", "")
	s.api(409, "POST", "outbox/"+second.ID+"/approve", "")
	equal(t, "arrivals", len(s.receiver.Bodies()), 1)
	rig.Contains(t, s.receiver.Bodies()[0], "Changed.")
}

func TestSteering(t *testing.T) {
	s := newSite(t, func(r rig.Request) rig.Reply {
		<-r.Context.Done()
		return rig.Say("too late")
	})
	rig.Contains(t, s.api(200, "POST", "jobs/leads/pause", "").body, `"paused":true`)
	rig.Contains(t, s.api(200, "POST", "jobs/leads/resume", "").body, `"paused":false`)
	run := decode[jobs.Run](t, s.api(202, "POST", "jobs/leads/trigger", ""))
	rig.Until(t, "the model is asked", func() bool { return len(s.model.Requests()) > 0 })
	s.api(202, "POST", "runs/"+run.ID+"/cancel", "")
	rig.Until(t, "it is canceled", func() bool { return s.Runs("leads")[0].Status == jobs.Canceled })
	rig.Contains(t, s.api(200, "POST", "jobs/leads/items/skip", `{"key": "ADA@example.com"}`).body, `"changed":1`)
	rig.Contains(t, s.api(200, "POST", "jobs/leads/items/retry", `{"key": "ada@example.com"}`).body, `"changed":1`)
}

func TestTheStreamAndTheMetricsTellOfARun(t *testing.T) {
	s := newSite(t, risky)
	req, _ := http.NewRequestWithContext(t.Context(), "GET", s.url+"/api/v1/events", nil)
	req.Header.Set("Authorization", "Bearer "+token)
	stream, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	s.finish(t, "leads")
	awaited := map[string]bool{`"status":"ok"`: true, `"severity":"caution"`: true, `"held":2`: true}
	for lines := bufio.NewScanner(stream.Body); len(awaited) > 0; {
		if !lines.Scan() {
			t.Fatal("the stream ended without", awaited)
		}
		for part := range awaited {
			if strings.Contains(lines.Text(), part) {
				delete(awaited, part)
			}
		}
	}
	rig.Contains(t, s.ask("GET", "/metrics", "", "Authorization", "Bearer "+token).body,
		`nightjar_runs{job_name="leads",status="ok"} 1`, `nightjar_tokens_total{job_name="leads"} 440`, `nightjar_cost_usd_total{job_name="leads"} 0.0004`,
		`nightjar_drafts{job_name="leads",status="held"} 2`, `nightjar_findings{job_name="leads",severity="caution"} 2`, `nightjar_last_success_timestamp_seconds{job_name="leads"} 1`)
}
