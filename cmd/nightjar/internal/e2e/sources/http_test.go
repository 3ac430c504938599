package sources

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

// recipe returns the YAML under a heading of the guide, so that the guide stays true.
func recipe(t *testing.T, heading string) string {
	guide, err := os.ReadFile("../../../../../docs/sources.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(guide), "### "+heading+"\n")
	_, section, _ = strings.Cut(section, "```yaml\ninput:")
	section, _, _ = strings.Cut(section, "```")
	return section
}

func TestTheRecipeForContacts(t *testing.T) {
	var secondPageIsDown atomic.Bool
	crm := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer synthetic-key" || r.URL.Path != "/crm/objects/2026-09/contacts" || r.FormValue("properties") == "":
			w.WriteHeader(http.StatusUnauthorized)
		case r.FormValue("after") == "":
			fmt.Fprint(w, `{"results": [{"id": "1", "properties": {"email": "ana@example.com"}}], "paging": {"next": {"after": "2"}}}`)
		case secondPageIsDown.Load():
			w.WriteHeader(http.StatusInternalServerError)
		default:
			fmt.Fprint(w, `{"results": [{"id": "2", "properties": {"email": "bo@example.com"}}]}`)
		}
	})
	h, model := newHome(t, strings.ReplaceAll(recipe(t, "A CRM's contacts"), "https://api.hubapi.com", crm.URL), ".env", "HUBSPOT_TOKEN=synthetic-key\n")

	secondPageIsDown.Store(true)
	rig.Contains(t, run(h, jobs.Failed).Reason, "(page 2): HTTP 500")
	secondPageIsDown.Store(false)
	run(h, jobs.OK)
	run(h, jobs.Skipped)
	equal(t, "the contacts done", asked(model, "properties_email"), []string{"ana@example.com", "bo@example.com"})
}

func TestTheRecipeForASpreadsheet(t *testing.T) {
	var unpublished atomic.Bool
	sheet := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if unpublished.Load() {
			fmt.Fprint(w, "<!DOCTYPE html><table><tr><td>Sign in<tr><td>Help</table>")
			return
		}
		fmt.Fprint(w, "Timestamp,Email Address\r\n9/1/2026 10:01:10,ana@example.com")
	})
	h, model := newHome(t, recipe(t, "A published spreadsheet"), ".env", "SHEET_URL="+sheet.URL+"/pub?output=csv\n")

	run(h, jobs.OK)
	equal(t, "the rows done", asked(model, "email_address"), []string{"ana@example.com"})
	unpublished.Store(true)
	rig.Contains(t, run(h, jobs.Failed).Reason, "the reply is a web page")
}

func TestPagesFollowLinks(t *testing.T) {
	for name, c := range map[string]struct{ keys, link, first, fault string }{
		"in the reply":       {"items: value, next: '@odata.nextLink'", "", `{"value": [{"n": 1}], "@odata.nextLink": "/?page=2"}`, ""},
		"in a header":        {"items: value", `</?page=9>; rel="last", </?page=2>; rel="next"`, `{"value": [{"n": 1}]}`, ""},
		"in a circle":        {"items: value, next: more", "", `{"value": [], "more": "/"}`, "in a circle"},
		"that are tokens":    {"items: value, next: more", "", `{"value": [], "more": "abc"}`, "next_param"},
		"to a misspelt list": {"items: values", "", `{"value": []}`, `did you mean "value"`},
	} {
		t.Run(name, func(t *testing.T) {
			api := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.FormValue("page") == "2" {
					fmt.Fprint(w, `{"value": [{"n": 2}]}`)
					return
				}
				w.Header().Set("Link", c.link)
				fmt.Fprint(w, c.first)
			})
			h, model := newHome(t, "{http: {url: '"+api.URL+"/', "+c.keys+"}}")

			if c.fault != "" {
				rig.Contains(t, run(h, jobs.Failed).Reason, c.fault)
				return
			}
			run(h, jobs.OK)
			equal(t, "the items done", asked(model, "n"), []string{"1", "2"})
		})
	}
}

func TestAnAPITakesAnOAuthToken(t *testing.T) {
	api := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/token":
			fmt.Fprint(w, `{"access_token": "granted-token", "expires_in": 3600}`)
		case r.Header.Get("Authorization") == "Bearer granted-token":
			fmt.Fprint(w, `[{"n": 1}]`)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	h, model := newHome(t, "{http: {url: '"+api.URL+"', oauth: crm}}", ".env", "SECRET=a-client-secret\n")
	rig.Contains(t, h.Try("validate").Stderr, `there is no OAuth login "crm"`)

	h.Write("config.yaml", model.Config()+"oauth: {crm: {token_url: '"+api.URL+"/token', client_id: app, client_secret_env: SECRET}}\n")
	equal(t, "items done", run(h, jobs.OK).Items.Done, 1)
}

func TestAJobNamesTheEncodingAndSeparatorOfItsFiles(t *testing.T) {
	h, model := newHome(t, "{files: inbox, encoding: windows-1250, separator: ';'}", "work/leads/inbox/a.csv", "name;a,b\n\xa3ucja;1,2\n")
	run(h, jobs.OK)
	equal(t, "the names", asked(model, "name"), []string{"Łucja"})
}

func TestDoctorAndSkipUseTheJobsVariables(t *testing.T) {
	var down atomic.Bool
	api := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if down.Load() || r.Header.Get("X-Key") != "synthetic-key" {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, `[{"n": 1}, {"n": 2}]`)
	})
	h, _ := newHome(t, "{http: {url: '${API}', headers: {X-Key: '${KEY}'}}}", ".env", "KEY=synthetic-key\nAPI="+api.URL+"/list\n")
	rig.Contains(t, h.Try("doctor").Stdout, "has 2 items; fields: n")

	down.Store(true)
	rig.Contains(t, h.Try("items", "skip", "leads", "--all").Stderr, "nothing was skipped", "HTTP 403")
	down.Store(false)
	rig.Contains(t, h.Must("items", "skip", "leads", "--all"), "2 items")
	run(h, jobs.Skipped)
}
