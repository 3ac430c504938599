package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler"
)

func TestValidateNamesEveryFault(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "config.yaml", channels, "jobs/good.yml", "\uFEFFscript: echo hi\r\nno_agent: yes\r\n")
	rig.Contains(t, h.Must("validate"), "No faults", "1 job")
	var wanted []string
	for i, c := range [][2]string{
		{"delivr: [mail]", `unknown key "delivr"; did you mean "deliver"?`},
		{"deliver: [mial]", `deliver: there is no channel "mial"; did you mean "mail"?`},
		{"cron_mode: escalate", `cron_mode "escalate": nobody is there at night to ask; use deny or approve`},
		{"schedule: 0 0 30 2 *", `schedule "0 0 30 2 *": it can never fire`},
		{"timezone: Mars/Olympus", `unknown time zone "Mars/Olympus"`},
		{"limits: {turns: many}", `limits.turns "many": expected a number`},
		{"after: [godo]", `after: there is no job "godo"; did you mean "good"?`},
		{"heartbeat: ${NOT_SET}", `heartbeat "${NOT_SET}": the variable NOT_SET is not set`},
	} {
		h.Write(fmt.Sprintf("jobs/bad%d.yaml", i), echoJob+c[0])
		wanted = append(wanted, fmt.Sprintf("jobs/bad%d.yaml:3: %s", i, c[1]))
	}
	same(t, fails(h, 2, "validate|--json", wanted...).Stdout, "")
	h.Write("config.yaml", "\nschedular: {}")
	fails(h, 2, "validate", `config.yaml:2: unknown key "schedular"; did you mean "scheduler"?`)
	h.Write("config.yaml", "model: m")
	fails(h, 2, "validate", `config.yaml:1: model "m": expected "key: value" lines below it, such as "default: ..."`)
	fails(h, 2, "validate|--home|nowhere", "nightjar init")
}

func TestValidateWarnsOfADashboardWithNoToken(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "config.yaml", "server: {listen: \"127.0.0.1:8787\"}\n")
	r := h.Try("validate")
	same(t, r.Exit, 0)
	rig.Contains(t, r.Stderr, "the daemon would not start", "config.yaml:1", "NIGHTJAR_TOKEN=")
	rig.Contains(t, h.Try("doctor").Stdout, "the daemon would not start")

	h.Write(".env", "NIGHTJAR_TOKEN=a-long-value-for-the-token\n")
	same(t, h.Try("validate").Stderr, "")
}

func TestValidateWarnsOfAReviewersUnknownJob(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "config.yaml", "reviewers: {ana: {telegram_id: 1, jobs: [crm_intake]}}\n", "jobs/crm-intake.yaml", echoJob)
	rig.Contains(t, h.Try("validate").Stderr, `config.yaml:1: the reviewer ana has the job "crm_intake"`, `did you mean "crm-intake"?`)
}

func TestBrokenJobIsSetAside(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "jobs/good.yaml", echoJob+"schedule: every 1s", "jobs/bad.yaml", "promt: Go.")
	rig.Contains(t, fails(h, 0, "jobs", "jobs/bad.yaml:1:", "no daemon is running").Stdout, "broken", "every second")
	fails(h, 2, "run|bad", `did you mean "prompt"?`)
	daemon := h.Daemon()
	daemon.Await("the job is set aside")
	daemon.Await("ended ok")
	editWith(h, `printf 'script: echo mended\nno_agent: true\n' > "$1"`)
	same(t, strings.Contains(h.Try("edit", "bad").Stderr, "no daemon"), false)
	daemon.Await("loaded jobs/bad.yaml")
	same(t, h.Run("bad").Output, "mended")
}

func TestAddWritesAJobThatRuns(t *testing.T) {
	t.Parallel()
	const prompt = "Sum up: the \"notes\" #1\n  - of *today*"
	model := rig.NewModel(t, rig.Script(rig.Say("Quiet.")))
	h := rig.NewHome(t, "config.yaml", model.Config()+channels)
	out := fails(h, 0, "add|*/5 * * * *|"+prompt+"|--deliver|mail|--tools|read_file, search_files", "no daemon is running").Stdout
	rig.Contains(t, out, "Added sum-up-notes", "Next ", "read_file, search_files", "goes to mail")
	same(t, h.Run("sum-up-notes").Status, jobs.OK)
	rig.Contains(t, model.Requests()[0].User(), prompt)
	rig.Contains(t, h.Read("sent.jsonl"), "Quiet.")

	same(t, rig.List[scheduler.JobInfo](h, "add", "", prompt, "--tools", "")[0].Name, "sum-up-notes-2")
	h.Run("sum-up-notes-2")
	same(t, len(model.Requests()[1].Tools), 0)

	for line, want := range map[string]string{
		"@daily|Go.|--name|sum-up-notes": "already", "@daily|Go.|--name|../up": "cannot name a job", "someday|Go.": `schedule "someday"`,
		"2001-01-01|Go.": "has passed", "@daily|Go.|--deliver|mial": `did you mean "mail"?`, "@daily|Go.|--tools|termnal": `did you mean "terminal"?`,
		"@daily| ": "no prompt", "daily|at|8": "with quotes",
	} {
		fails(h, 2, "add|"+line, want)
	}
	files, _ := os.ReadDir(h.Path("jobs"))
	same(t, len(files), 2)
	rig.Contains(t, h.Must("add", "@daily", "Go.", "--home", "fresh"), "fresh/jobs/go.yaml")
}

func TestEditSavesOnlyWhatIsSound(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "jobs/echo.yaml", echoJob)
	fails(h, 2, "edit|echo", "EDITOR")
	fails(h, 2, "edit|ehco", `did you mean "echo"?`)
	editWith(h, `echo 'overlap: never' >> "$1"`)
	_, kept, _ := strings.Cut(fails(h, 2, "edit|echo", `jobs/echo.yaml:3: overlap "never"`).Stderr, "Your version is in ")
	text, _ := os.ReadFile(strings.TrimSpace(kept))
	same(t, string(text), echoJob+"overlap: never\n")
	editWith(h, `echo 'overlap: queue' >> "$1"; exit 1`)
	fails(h, 1, "edit|echo", "Nothing was saved")
	same(t, h.Read("jobs/echo.yaml"), echoJob)

	editWith(h, `echo 'overlap: queue' >> "$1"; echo '# theirs' >> "$NIGHTJAR_HOME/jobs/echo.yaml"`)
	fails(h, 1, "edit|echo", "was changed while you edited it")

	editWith(h, `if grep -q never "$1"; then `+replacing("s/never/queue/")+`; else echo 'overlap: never' >> "$1"; fi`)
	p, keys := h.OnTerminal("edit", "echo")
	p.Await("Edit it again?")
	fmt.Fprintln(keys)
	same(t, p.Wait(), 0)
	same(t, h.Read("jobs/echo.yaml"), echoJob+"# theirs\noverlap: queue\n")
}

func TestRemoveKeepsTheHistory(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "jobs/first.yaml", echoJob, "jobs/second.yaml", echoJob+"after: [first]", "jobs/bad.yaml", "?")
	h.Run("first")
	h.Must("pause", "first")
	fails(h, 2, "remove|first", "nightjar edit second")
	for _, name := range []string{"second", "first", "bad"} {
		h.Must("remove", name)
	}
	same(t, h.Must("jobs", "--json"), "")
	same(t, len(h.Runs("first")), 1)
	fails(h, 2, "remove|first", `there is no job "first"`)
	fails(h, 0, "add|@daily|Go.|--name|first", "first is paused")
}

func TestNext(t *testing.T) {
	t.Parallel()
	h := rig.NewHome(t, "config.yaml", "timezone: Asia/Tokyo", "jobs/echo.yaml", echoJob, "jobs/night.yaml", echoJob+"schedule: 30 2 * * *\ntimezone: Europe/Berlin")
	for line, want := range map[string]string{
		"night":                       "2027-03-28T03:00:00+02:00 2027-03-29T02:30:00+02:00",
		"--tz|UTC|night":              "2027-03-28T01:00:00Z 2027-03-29T00:30:00Z",
		"daily|at|9am":                "2027-03-29T09:00:00+09:00 2027-03-30T09:00:00+09:00",
		"--tz|UTC|--|@daily":          "2027-03-29T00:00:00Z 2027-03-30T00:00:00Z",
		"2027-04-01":                  "2027-04-01T00:00:00+09:00",
		"2027-01-01":                  "",
		"--home|nowhere|--tz|UTC|12h": "2027-03-28T12:00:00Z 2027-03-29T00:00:00Z",
	} {
		var got []string
		for _, slot := range rig.List[map[string]string](h, strings.Split("next|-n|2|--from|2027-03-28T00:00:00Z|"+line, "|")...) {
			got = append(got, slot["at"])
		}
		same(t, strings.Join(got, " "), want)
	}
	fails(h, 2, "next|nihgt", `did you mean "night"?`)
	fails(h, 2, "next|echo", "on demand")
	fails(h, 2, "next|--tz|Nowhere|@daily", "unknown time zone")
	fails(h, 2, "next|--from|soon|@daily", "--from")
}
