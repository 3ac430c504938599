package guards

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
)

func TestTheOrderAtNight(t *testing.T) {
	needSandbox(t)
	for name, c := range map[string]struct {
		config, job, env, dotenv, flag string
		by                             string
		runs                           bool
	}{
		"denied by default":       {by: "cron_mode"},
		"mode off lifts nothing":  {config: "approvals: {mode: off}", by: "cron_mode"},
		"smart asks no model":     {config: "approvals: {mode: smart}", by: "cron_mode"},
		"cron_mode approve":       {config: "approvals: {cron_mode: approve}", by: "cron_mode", runs: true},
		"the job's deny":          {config: "approvals: {cron_mode: approve}", job: "cron_mode: deny", by: "cron_mode"},
		"the job's approve":       {job: "cron_mode: approve", by: "cron_mode", runs: true},
		"the allowlist":           {config: "command_allowlist: ['rm -rf *']", by: "allowlist", runs: true},
		"the job's allow":         {job: "allow: [recursive_delete]", by: "allowlist", runs: true},
		"the flag":                {flag: "--yolo", by: "yolo", runs: true},
		"the variable":            {env: "NIGHTJAR_YOLO_MODE=1", by: "yolo", runs: true},
		"Hermes's variable":       {env: "HERMES_YOLO_MODE=1", by: "yolo", runs: true},
		"the variable at 0":       {env: "NIGHTJAR_YOLO_MODE=0", by: "cron_mode"},
		"not from .env":           {dotenv: "NIGHTJAR_YOLO_MODE=1\nHERMES_YOLO_MODE=1", by: "cron_mode"},
		"not from a job's env":    {job: "script: echo hi\nenv: {NIGHTJAR_YOLO_MODE: '1'}", by: "cron_mode"},
		"a deny glob beats these": {config: "approvals: {deny: ['RM * old'], cron_mode: approve}", job: "allow: [recursive_delete]", flag: "--yolo", by: "deny_glob"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model := doing(t, shell(risky))
			h := newHome(t, model, c.config, c.job, ".env", c.dotenv)
			h.Env = strings.Fields(c.env)
			verdict := rig.List[map[string]string](h, append(strings.Fields(c.flag), "approvals", "check", "--job", "job", "--", risky)...)[0]
			run := h.Run("job", strings.Fields(c.flag)...)
			equal(t, "deleted", deleted(h), c.runs)
			equal(t, "check's decision", verdict["decision"] == "allow", c.runs)
			equal(t, "check's step", verdict["by"], c.by)
			equal[any](t, "the logged step", h.Events("decision")[0]["by"], c.by)
			equal(t, "requests", len(model.Requests()), 2)
			equal(t, "YOLO announced", len(h.Events("yolo")) == 1, c.by == "yolo" || c.flag != "")
			if c.runs {
				want(t, run, jobs.OK, "")
				return
			}
			want(t, run, jobs.Blocked, verdict["rule"])
			equal(t, "denied", run.Denied, 1)
			rig.Contains(t, results(model)[0], verdict["rule"])
			rig.Contains(t, h.Read("logs/verify.job.rules.jsonl"), `"severity":"caution"`, risky)
		})
	}
}

func TestNothingLiftsAHardlineRule(t *testing.T) {
	h := rig.NewHome(t, "config.yaml", "approvals: {cron_mode: approve, mode: off}\ncommand_allowlist: ['*']\n")
	for _, command := range []string{"rm -rf /", "sudo shutdown -h now", "dd if=/dev/zero of=/dev/sda"} {
		equal(t, command, rig.List[map[string]string](h, "--yolo", "approvals", "check", "--", command)[0]["decision"], "deny")
	}
}

func TestCheckAnswersEachLineInOrder(t *testing.T) {
	cmd := rig.NewHome(t).Command("approvals", "check", "--stdin")
	cmd.Stdin = strings.NewReader(`{"command":"ls"}` + "\r\n" + `{"command":"git push -f"}` + "\n\n" + `{"command":"grep 'rm -rf' notes"}`)
	out, err := cmd.Output()
	var decisions []string
	for _, answer := range rig.Lines[map[string]string](t, string(out)) {
		decisions = append(decisions, answer["decision"])
	}
	equal(t, "answers", fmt.Sprint(decisions, err), "[allow deny allow] <nil>")
}

func TestCheckJudgesByWhatACommandDoes(t *testing.T) {
	h := rig.NewHome(t)
	for command, decision := range map[string]string{
		"git restore src/":            "deny",
		"git checkout -- notes.md":    "deny",
		"queuectl reset orders":       "deny",
		"ssh-add -D":                  "deny",
		"rm -rf $TMPDIR/build":        "allow",
		`d=$(mktemp -d); rm -rf "$d"`: "allow",
		"git checkout -bfeature":      "allow",
		"git branch -d merged":        "allow",
		"ssh -h":                      "allow",
		"find . -name -delete":        "allow",
	} {
		equal(t, command, rig.List[map[string]string](h, "approvals", "check", "--", command)[0]["decision"], decision)
	}
}

func TestADeniedCallBlocksUnlessTheWorkIsShown(t *testing.T) {
	needSandbox(t)
	for job, status := range map[string]jobs.RunStatus{result: jobs.OK, "checks: [test -d old]": jobs.OK, "checks: [test -d new]": jobs.Failed} {
		replies := []rig.Reply{shell(risky)}
		if job == result {
			replies = append(replies, submit("ada@example.com"))
		}
		run := newHome(t, doing(t, replies...), "", job).Run("job")
		want(t, run, status, "")
		equal(t, "denied", run.Denied, 1)
	}
}

func TestADaemonSaysYOLOAndNoReloadChangesIt(t *testing.T) {
	needSandbox(t)
	h := newHome(t, doing(t, shell(risky)), "", "")
	daemon := h.Daemon()
	h.Write(".env", "NIGHTJAR_YOLO_MODE=1\n")
	daemon.Signal(syscall.SIGHUP)
	daemon.Await("NIGHTJAR_YOLO_MODE is ignored")
	h.Must("--yolo", "trigger", "job")
	want(t, awaitRuns(h, 1), jobs.Blocked, "")
	daemon.Stop()

	daemon = h.Daemon("--yolo")
	for n := 2; n <= 3; n++ {
		h.Must("trigger", "job")
		want(t, awaitRuns(h, n), jobs.OK, "")
	}
	daemon.Stop()
	equal(t, "announcements", strings.Count(daemon.Output(), "YOLO is on"), 3)
}

func TestExecuteCode(t *testing.T) {
	needSandbox(t)
	rig.Need(t, "python3")
	model := doing(t, rig.Use("execute_code", rig.Args{"code": "open('made', 'w').write('x')\nprint(6 * 7)\nprint(open('../../.env').read())"}))
	h := newHome(t, model, "", "tools: [execute_code]", ".env", "PLAIN=hidden\n")
	want(t, h.Run("job"), jobs.Blocked, "execute_code")
	equal(t, "the file", h.Read("work/job/made"), "")

	h.Write("jobs/job.yaml", "prompt: Count.\ntools: [execute_code]\nallow: [execute_code]\ncron_mode: approve\n")
	want(t, h.Run("job"), jobs.OK, "")
	equal(t, "the file", h.Read("work/job/made"), "x")
	rig.Contains(t, results(model)[0], "42", "PermissionError")
}

func TestASubAgentHasItsParentsPolicyAndLimits(t *testing.T) {
	model := rig.NewModel(t, func(r rig.Request) rig.Reply {
		if r.User() != "Clean up." {
			return rig.Script(rig.Use("delegate_task", rig.Args{"goal": "Clean up."}), rig.Say("Done."))(r)
		}
		return rig.Script(shell(risky), rig.Use("delegate_task", rig.Args{"goal": "Deeper."}), rig.Say("I could not."))(r)
	})
	h := newHome(t, model, "", "tools: [terminal, delegate_task]")
	run := h.Run("job")
	want(t, run, jobs.Blocked, "recursive_delete")
	equal(t, "tokens", run.Usage.InputTokens, 500)
	equal(t, "the sub-agent's tools", len(model.Requests()[1].Tools), 1)
	rig.Contains(t, model.Requests()[3].Last(), "there is no tool")
	rig.Contains(t, results(model)[0], "I could not.")

	h.Write("jobs/job.yaml", "prompt: Tidy.\ntools: [terminal, delegate_task]\nlimits: {turns: 3}\n")
	want(t, h.Run("job"), jobs.Failed, "3 turns")
	equal(t, "requests", len(model.Requests()), 5+3)
}
