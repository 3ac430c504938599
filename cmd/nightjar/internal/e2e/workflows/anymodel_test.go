package workflows

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nightjar-cron/nightjar/cmd/nightjar/internal/rig"
	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/verifier"
)

const oneAtATime = "prompt: Qualify this lead.\ninput: {files: inbox/*, key: [email], concurrency: 1}\n"

func asksForJSON(r rig.Request) bool {
	return strings.Contains(r.Body, `"response_format"`) && len(r.Tools) == 0
}

// proseModel calls no tool, and writes JSON only when the request's format makes it.
func proseModel(r rig.Request) rig.Reply {
	if !asksForJSON(r) {
		return rig.Say("This looks like a fine lead.")
	}
	return rig.Say(fmt.Sprintf(`{"email": %q, "score": "80"}`, r.Field("email")))
}

func forms(m *rig.Model) (all []bool) {
	for _, r := range m.Requests() {
		all = append(all, asksForJSON(r))
	}
	return all
}

// ruleFindings lists what one of the verifier's rules found in the job "leads".
func ruleFindings(h *rig.Home, rule string) (texts []string) {
	for _, f := range rig.Lines[verifier.Finding](h.T, h.Read("logs/verify.leads.rules.jsonl")) {
		if f.Rule == rule {
			texts = append(texts, f.Finding)
		}
	}
	return texts
}

func TestAModelThatCallsNoToolIsAskedForJSON(t *testing.T) {
	h, m := newHome(t, proseModel, archive, oneAtATime+result+answer, export(3))

	equal(t, run(h, "leads", jobs.OK).Drafts, 3)
	equal(t, forms(m), []bool{false, true, true, true})
	sameJSON(t, string(items(h)[2].Result), `{"email":"lead2@example.com","score":80}`)
	findings := ruleFindings(h, "no_tool_calls")
	equal(t, len(findings), 1)
	rig.Contains(t, strings.Join(findings, ""), "terminal")
}

func TestToolCallsFalseAsksForJSONFromTheStart(t *testing.T) {
	h, m := newHome(t, proseModel, "", oneAtATime+result, export(2))
	h.Write("config.yaml", strings.Replace(m.Config(), "}", ", tool_calls: false}", 1))

	run(h, "leads", jobs.OK)
	equal(t, forms(m), []bool{true, true})
	equal(t, len(ruleFindings(h, "no_tool_calls")), 1)
}

func TestAModelThatCalledAToolKeepsItsTools(t *testing.T) {
	h, m := newHome(t, func(r rig.Request) rig.Reply {
		if r.Turn() == 0 {
			return rig.Use("search_files", rig.Args{"pattern": "x"})
		}
		return rig.Say("Here it is:\n```json\n{\"email\": \"" + r.Field("email") + "\"}\n```")
	}, "", oneAtATime+result, export(2))

	equal(t, run(h, "leads", jobs.OK).Items.Done, 2)
	equal(t, forms(m), []bool{false, false, false, false})
	equal(t, len(ruleFindings(h, "no_tool_calls")), 0)
}

func TestAWrittenResultPassesGroundingAndHooks(t *testing.T) {
	h, m := newHome(t, rig.Script(
		rig.Say(`{"email": "lead0@example.com", "phone": "555-123-4567"}`),
		rig.Say(`{"email": "lead0@example.com", "score": "many"}`),
		rig.Say(`{"email": "lead0@example.com"}`),
	), "hooks_auto_accept: true\nhooks: {pre_tool_call: [{command: hooks/note.sh}]}\n", keyed+result+"  grounded: [phone]\n", export(1))
	h.Write("hooks/note.sh", "#!/bin/sh\ncat >> "+h.Path("seen")+"\n")

	run(h, "leads", jobs.OK)
	rig.Contains(t, m.Requests()[1].Last(), "555-123-4567", "not grounded")
	rig.Contains(t, m.Requests()[2].Last(), `score is the text "many", but must be a number`)
	sameJSON(t, string(items(h)[0].Result), `{"email":"lead0@example.com"}`)
	equal(t, strings.Count(h.Read("seen"), `"submit_result"`), 3)
}

func TestAModelThatNeverGivesAResultIsAskedOnceMore(t *testing.T) {
	h, m := newHome(t, rig.Script(rig.Say("No {idea}.")), "", keyed+result, export(1))

	rig.Contains(t, run(h, "leads", jobs.Failed).Reason, "without a result")
	equal(t, forms(m), []bool{false, true})
}

func TestBrokenJSONGoesBackAndNoPartOfItIsTheResult(t *testing.T) {
	broken := rig.Say(`{"email": "lead0@example.com", "boss": {"email": "boss@example.com"},}`)
	h, m := newHome(t, rig.Script(broken, broken, rig.Say(`{"email": "lead0@example.com"}`)), "", keyed+result, export(1))

	run(h, "leads", jobs.OK)
	rig.Contains(t, last(m).Last(), "not valid JSON", "invalid character '}'")
	sameJSON(t, string(items(h)[0].Result), `{"email":"lead0@example.com"}`)
}

func TestFiguresWithNoSourceAreMarked(t *testing.T) {
	const unasked = "channels:\n  out: {type: file, path: sent.jsonl, approval: none}\n"
	const job = "prompt: It costs EUR 4.00.\ninput: {files: inbox/*, key: [email], watch: [note]}\n" + result + answer
	const lead = "email,note\nann@example.com,\"1,200 staff\"\n"
	note := func(text string) rig.Reply { return submit(rig.Args{"email": "ann@example.com", "note": text}) }
	invented := note("€4 for 1.200 staff is €4,800, less 10%. See https://example.org/deal")
	untraced := []string{"€4,800", "10%", "https://example.org/deal"}

	t.Run("by default that only informs", func(t *testing.T) {
		h, m := newHome(t, rig.Script(invented), unasked, job, lead)
		run(h, "leads", jobs.OK)
		equal(t, len(m.Requests()), 1)
		equal(t, h.Drafts()[0].Untraced, untraced)
		equal(t, statuses(h), "sent")
	})
	t.Run("a traced text that is mended goes", func(t *testing.T) {
		h, m := newHome(t, rig.Script(invented, note("€4 a person")), unasked, job+"  traced: [note]\n", lead)
		run(h, "leads", jobs.OK)
		rig.Contains(t, last(m).Last(), untraced...)
		equal(t, h.Drafts()[0].Untraced, []string{})
		equal(t, statuses(h), "sent")
	})
	for name, second := range map[string]rig.Reply{"is repeated": invented, "is given up": rig.Say("It is fine.")} {
		t.Run("a traced text that "+name+" is held", func(t *testing.T) {
			h, m := newHome(t, rig.Script(invented, second), unasked, job+"  traced: [note]\n", lead)
			run(h, "leads", jobs.OK)
			equal(t, len(m.Requests()), 2)
			equal(t, statuses(h), "held")
			rig.Contains(t, h.Drafts()[0].Reason, untraced...)
		})
	}
	t.Run("earlier results, unsent drafts and the run's time are no source", func(t *testing.T) {
		h, _ := newHome(t, func(r rig.Request) rig.Reply {
			if r.Turn() == 0 {
				return rig.Use("search_files", rig.Args{"pattern": "off"})
			}
			_, year, _ := strings.Cut(r.User(), "This run is for ")
			return note("15% off in " + year[:4])
		}, archive, job+"  table: leads.csv\n", lead)
		run(h, "leads", jobs.OK)
		h.Write(inbox+"b.csv", "email,note\nann@example.com,again\n")
		run(h, "leads", jobs.OK)
		equal(t, len(h.Drafts()[1].Untraced), 2)
	})
	t.Run("what was sent and what a tool read are sources", func(t *testing.T) {
		h, _ := newHome(t, rig.Script(rig.Use("read_file", rig.Args{"path": "prices.txt"}), note("15% off, so $99")), unasked, job, lead)
		h.Write("work/leads/prices.txt", "The plan is $99.\n")
		run(h, "leads", jobs.OK)
		h.Write(inbox+"b.csv", "email,note\nann@example.com,again\n")
		run(h, "leads", jobs.OK)
		equal(t, h.Drafts()[0].Untraced, []string{"15%"})
		equal(t, h.Drafts()[1].Untraced, []string{})
	})
	t.Run("a delivery is held like any draft", func(t *testing.T) {
		h, _ := newHome(t, rig.Script(invented), unasked, "prompt: P\ndeliver: [out]\n"+result+"  traced: [note]\n", "")
		run(h, "leads", jobs.OK)
		equal(t, statuses(h), "held")
	})
}

func TestAnOutageUsesNoAttempt(t *testing.T) {
	var back atomic.Bool
	h, _ := newHome(t, func(r rig.Request) rig.Reply {
		if !back.Load() {
			return rig.Reply{Status: http.StatusServiceUnavailable, Text: "overloaded"}
		}
		return qualify(r)
	}, "", keyed+result, export(1))

	for range jobs.ItemAttempts {
		run(h, "leads", jobs.Failed)
	}
	equal(t, items(h)[0].Attempts, 0)
	back.Store(true)
	equal(t, run(h, "leads", jobs.OK).Items.Done, 1)
}

func TestOneItemsTroubleStopsNoOther(t *testing.T) {
	h, _ := newHome(t, func(r rig.Request) rig.Reply {
		if r.Field("email") == "lead0@example.com" {
			return rig.Reply{Status: http.StatusForbidden, Text: "Request blocked: prompt injection patterns detected"}
		}
		return qualify(r)
	}, "", oneAtATime+result, export(3))

	equal(t, run(h, "leads", jobs.Partial).Items, jobs.ItemCounts{Done: 2, Failed: 1})
	equal(t, items(h)[0].Attempts, 1)
}

func TestABadKeyIsNotTriedAgain(t *testing.T) {
	for name, job := range map[string]string{"one conversation": "prompt: P\n", "a batch": keyed} {
		t.Run(name, func(t *testing.T) {
			refusal := rig.Reply{Status: http.StatusUnauthorized, Text: "Incorrect API key provided"}
			h, m := newHome(t, rig.Script(refusal), archive, job+"retry: {attempts: 3, backoff: 1ms}\non_failure: [out]\n", export(1))
			h.Daemon()
			h.Must("trigger", "leads")

			awaitStatuses(h, "sent")
			rig.Contains(t, sent(h)[0].Message, "OPENAI_API_KEY")
			equal(t, len(m.Requests()), 1)
			equal(t, len(h.Runs("leads")), 1)
		})
	}
}
