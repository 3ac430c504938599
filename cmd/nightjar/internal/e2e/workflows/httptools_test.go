package workflows

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

const (
	crmCredential = "plainwords-of-the-crm"
	crmTools      = `
http_tools:
  find_contact:
    description: The CRM's record for an address.
    parameters: {type: object, properties: {email: {type: string}}, required: [email]}
    url: "CRM/contacts?email={{email}}"
    headers: {Authorization: "Bearer ${CRM_ACCESS}"}
  add_note:
    parameters: {type: object, properties: {id: {type: integer}, text: {type: string}}, required: [id, text]}
    url: "CRM/contacts/{{id}}/notes"
    method: POST
    headers: {Authorization: "Bearer ${CRM_ACCESS}"}
`
)

// crmHome has a CRM that knows one contact and echoes the credential, and a job with both tools.
func crmHome(t *testing.T, replies ...rig.Reply) (*rig.Home, *rig.Model, *rig.Receiver) {
	crm := rig.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+crmCredential:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/contacts/7/notes":
			fmt.Fprint(w, `{"note":12}`)
		case r.URL.Query().Get("email") == "ada+shop@example.com":
			fmt.Fprintf(w, `{"id":7,"owner":"Zo\u00eb","asked_with":%q}`, r.Header.Get("Authorization"))
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})
	model := rig.NewModel(t, rig.Script(replies...))
	h := rig.NewHome(t, "config.yaml", model.Config()+strings.ReplaceAll(crmTools, "CRM/", crm.URL+"/"),
		".env", "CRM_ACCESS="+crmCredential, "jobs/a.yaml", "{prompt: Look it up., tools: [find_contact, add_note]}")
	return h, model, crm
}

func findAda() rig.Reply { return rig.Use("find_contact", rig.Args{"email": "ada+shop@example.com"}) }
func addNote() rig.Reply { return rig.Use("add_note", rig.Args{"id": "7", "text": "Called."}) }

func wantRequests(t *testing.T, crm *rig.Receiver, want int) {
	t.Helper()
	if got := len(crm.Bodies()); got != want {
		t.Fatalf("the CRM got %d requests, want %d", got, want)
	}
}

func wantRunStatus(t *testing.T, run jobs.Run, want jobs.RunStatus) {
	t.Helper()
	if run.Status != want {
		t.Fatalf("the run ended %s (%s), want %s", run.Status, run.Reason, want)
	}
}

func TestALookUpGroundsAResultAndHidesItsCredential(t *testing.T) {
	t.Parallel()
	h, model, _ := crmHome(t, findAda(), rig.Use("submit_result", rig.Args{"owner": "Zoë"}))
	h.Write("jobs/a.yaml", "{prompt: Look it up., tools: [find_contact], "+
		"result: {schema: {type: object, properties: {owner: {type: string}}}, grounded: [owner]}}")

	run := h.Run("a")
	wantRunStatus(t, run, jobs.OK)
	requests := model.Requests()
	rig.Contains(t, requests[0].Body, "The CRM's record for an address.")
	rig.Contains(t, requests[1].Last(), "untrusted", `"id":7`, "[REDACTED]")

	everywhere := requests[1].Body + h.Must("show", run.ID) + h.Read("logs/events.jsonl")
	if strings.Contains(everywhere, crmCredential) {
		t.Error("the credential reached the model, the transcript or the logs")
	}
}

func TestAWriteWaitsForApprovalAndLeavesOnce(t *testing.T) {
	t.Parallel()
	h, _, crm := crmHome(t, addNote(), rig.Say("A note is drafted."))
	h.Write("jobs/a.yaml", "{prompt: Look it up., tools: [add_note], cron_mode: approve}")

	wantRunStatus(t, h.Run("a"), jobs.OK)
	wantRequests(t, crm, 0)
	draft := rig.List[jobs.Draft](h, "outbox", "list")[0]
	if draft.Channel != "add_note" || draft.Status != jobs.DraftHeld {
		t.Fatalf("got %+v, want a held call of add_note", draft)
	}

	h.Must("outbox", "approve", draft.ID)
	h.Try("outbox", "approve", draft.ID)
	wantRequests(t, crm, 1)
	rig.Contains(t, crm.Bodies()[0], `{"text":"Called."}`)
	rig.Contains(t, h.Must("--json", "outbox", "show", draft.ID), `"status":"sent"`, `note\":12`)
}

func TestADryRunLooksUpAndWritesNothing(t *testing.T) {
	t.Parallel()
	h, model, crm := crmHome(t, findAda(), addNote(), rig.Say("A note is drafted."))

	rig.Contains(t, h.Must("run", "a", "--dry-run"), "add_note")
	wantRequests(t, crm, 1)
	rig.Contains(t, model.Requests()[1].Last(), `"id":7`)
	if drafts := rig.List[jobs.Draft](h, "outbox", "list"); len(drafts) > 0 {
		t.Errorf("a dry run left %d drafts", len(drafts))
	}
}

func TestHooksAndTheGateJudgeALookUp(t *testing.T) {
	t.Parallel()
	for name, guard := range map[string]string{
		"a hook":   "hooks_auto_accept: true\nhooks: {pre_tool_call: [{command: hooks/no.sh, matcher: find_contact}]}",
		"the gate": "approvals: {deny: ['find_contact *ada*']}",
	} {
		t.Run(name, func(t *testing.T) {
			h, _, crm := crmHome(t, findAda(), rig.Say("I may not."))
			h.Write("hooks/no.sh", "#!/bin/sh\ngrep -q ada+shop && echo '{\"decision\": \"block\", \"reason\": \"not her\"}'")
			h.Write("config.yaml", h.Read("config.yaml")+guard)

			wantRunStatus(t, h.Run("a"), jobs.Blocked)
			wantRequests(t, crm, 0)
		})
	}
}

func TestARefusedLookUpIsAFindingAndAnUnknownContactIsNot(t *testing.T) {
	t.Parallel()
	h, model, _ := crmHome(t, rig.Use("find_contact", rig.Args{"email": "new@example.com"}), rig.Say("She is new."))

	h.Run("a")
	rig.Contains(t, model.Requests()[1].Last(), `"status":404`)
	if findings := h.Must("--json", "findings"); findings != "" {
		t.Errorf("got the findings %s", findings)
	}

	h.Write(".env", "CRM_ACCESS=no-longer-valid")
	h.Run("a")
	rig.Contains(t, h.Must("--json", "findings"), "find_contact", "HTTP 401")
}

func TestHTTPToolsAreValidatedAndExamined(t *testing.T) {
	t.Parallel()
	h, _, crm := crmHome(t, rig.Use("say_ok", rig.Args{}))
	rig.Contains(t, h.Must("doctor"), "find_contact: 127.0.0.1")
	wantRequests(t, crm, 0)

	h.Write("jobs/a.yaml", "{prompt: Look it up., tools: [find_contcat]}")
	typo := h.Try("validate")
	rig.Contains(t, typo.Stdout+typo.Stderr, "jobs/a.yaml:1", `"find_contact"`)

	h.Write("jobs/a.yaml", "{prompt: Look it up., tools: [add_note], allow: [add_note]}")
	allowed := h.Try("validate")
	rig.Contains(t, allowed.Stdout+allowed.Stderr, "only a person can release")

	h.Write("config.yaml", h.Read("config.yaml")+"  terminal: {url: 'https://example.com', oauth: office}")
	clash := h.Try("validate")
	rig.Contains(t, clash.Stdout+clash.Stderr, "a built-in tool has that name", `no OAuth login "office"`)
}

func TestTheVerifierSeesALookUp(t *testing.T) {
	t.Parallel()
	h, _, _ := crmHome(t, findAda(), rig.Say("Zoë owns the contact."))
	verifier := rig.NewModel(t, rig.Script(rig.Say("No findings.")))
	h.Write("config.yaml", h.Read("config.yaml")+"providers: {second: {base_url: '"+verifier.URL+"'}}\n"+
		"verifier: {enabled: true, verifier_model: second/m}")

	h.Run("a")
	var seen strings.Builder
	for _, request := range verifier.Requests() {
		seen.WriteString(request.Body)
	}
	rig.Contains(t, seen.String(), "find_contact", "ada+shop@example.com", "asked_with")
	if strings.Contains(seen.String(), crmCredential) {
		t.Error("the credential reached the verifier")
	}
}

func TestALookUpSignsIn(t *testing.T) {
	t.Parallel()
	tokens := rig.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, crmCredential)
	})
	h, model, _ := crmHome(t, findAda(), findAda(), rig.Say("She is known."))
	settings := strings.ReplaceAll(h.Read("config.yaml"), `headers: {Authorization: "Bearer ${CRM_ACCESS}"}`, "oauth: crm")
	h.Write("config.yaml", settings+"oauth: {crm: {token_url: '"+tokens.URL+"', client_id: app, client_secret_env: CRM_SECRET}}")
	h.Write(".env", "CRM_SECRET=of-the-application")

	wantRunStatus(t, h.Run("a"), jobs.OK)
	rig.Contains(t, model.Requests()[2].Last(), `"id":7`, "Bearer [REDACTED]")
	if n := len(tokens.Bodies()); n != 1 {
		t.Errorf("%d tokens were fetched for two calls, want 1", n)
	}
}

func TestValidateWarnsOfTooManyTools(t *testing.T) {
	t.Parallel()
	var names []string
	for i := range 129 {
		names = append(names, fmt.Sprint("mcp__crm__find", i))
	}
	h, _, _ := crmHome(t)
	h.Write("config.yaml", h.Read("config.yaml")+"mcp_servers: {crm: {command: crm-mcp}}")
	h.Write("jobs/a.yaml", "{prompt: Look it up., tools: ["+strings.Join(names, ", ")+"]}")

	r := h.Try("validate")
	rig.Contains(t, r.Stdout+r.Stderr, "it names 129")
}
