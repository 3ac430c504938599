// Package web tests the report, the API and the dashboard of a real daemon.
package web

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	reviewerToken = "reviewer-0123456789abcdef"
	token         = "operator-0123456789abcdef"
	intakeToken   = "intake-0123456789abcdef"
	markup        = `<img src=x onerror=document.title='run'><b>bold</b>`
	leadsJob      = `prompt: Qualify this lead.
input: {files: inbox/*, key: [email]}
result:
  schema: {type: object, properties: {email: {type: string}, note: {type: string}}, required: [email, note]}
  send: [{channel: crm, to: "{{email}}", message: "{{note}}"}]
`
)

// site is a daemon with a server, the batch job "leads" and a receiver for its drafts.
type site struct {
	*rig.Home
	url      string
	daemon   *rig.Process
	receiver *rig.Receiver
	model    *rig.Model
}

func qualify(r rig.Request) rig.Reply {
	return rig.Use("submit_result", rig.Args{"email": r.Field("email"), "note": "About " + r.Field("company")})
}

func newSite(t *testing.T, answer func(rig.Request) rig.Reply, files ...string) *site {
	s := &site{receiver: rig.NewReceiver(t, nil), model: rig.NewModel(t, answer)}
	s.Home = rig.NewHome(t, append([]string{
		"config.yaml", s.model.Config() + "server: {listen: \"127.0.0.1:0\"}\nprices: {agent: {input: 1, output: 2}}\nchannels: {crm: {type: webhook, url: \"" + s.receiver.URL + "\"}}\n" +
			"reviewers: {ana: {token_env: ANA_TOKEN, jobs: [leads]}}\n",
		".env", "NIGHTJAR_TOKEN=" + token + "\nNIGHTJAR_INTAKE_TOKEN=" + intakeToken + "\nANA_TOKEN=" + reviewerToken + "\n",
		"jobs/leads.yaml", leadsJob,
		"work/leads/inbox/a.csv", "email,company\nada@example.com," + markup + "\nbob@example.com,Bolt\n",
	}, files...)...)
	s.daemon = s.Daemon()
	s.daemon.Await("the dashboard is at")
	s.url = regexp.MustCompile(`the dashboard is at (\S+)`).FindStringSubmatch(s.daemon.Output())[1]
	return s
}

type answer struct {
	*http.Response
	body string
}

// ask sends a request with only the given pairs of headers, and follows no redirect.
func (s *site) ask(method, path, body string, headers ...string) answer {
	s.T.Helper()
	req, err := http.NewRequestWithContext(s.T.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		s.T.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		s.T.Fatal(err)
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return answer{resp, string(data)}
}

// api calls as the operator, and needs one status.
func (s *site) api(status int, method, path, body string) answer {
	s.T.Helper()
	a := s.ask(method, "/api/v1/"+path, body, "Authorization", "Bearer "+token, "Content-Type", "application/json")
	if a.StatusCode != status {
		s.T.Fatalf("%s %s: %s, want %d\n%s", method, path, a.Status, status, a.body)
	}
	return a
}

func (s *site) draft(id string) jobs.Draft {
	s.T.Helper()
	return decode[jobs.Draft](s.T, s.api(200, "GET", "outbox/"+id, ""))
}

// leadRows is a sheet of n leads.
func leadRows(n int) string {
	rows := "email,company\n"
	for i := range n {
		rows += fmt.Sprintf("lead%d@example.com,Firm %c\n", i, 'A'+i%26)
	}
	return rows
}

func decode[T any](t testing.TB, a answer) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(a.body), &value); err != nil {
		t.Fatalf("%v in %s", err, a.body)
	}
	return value
}

// finish triggers a job, and waits for the run's end.
func (s *site) finish(t *testing.T, job string) jobs.Run {
	t.Helper()
	run := decode[jobs.Run](t, s.api(202, "POST", "jobs/"+job+"/trigger", ""))
	rig.Until(t, "the run ends", func() bool {
		run = decode[jobs.Run](t, s.api(200, "GET", "runs/"+run.ID, ""))
		return run.EndedAt != nil
	})
	return run
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
