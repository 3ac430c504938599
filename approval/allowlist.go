package approval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/approval/internal/risk"
	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// Rule is one kind of risky call.
type Rule struct {
	ID       string   `json:"id"`
	Reason   string   `json:"reason"`
	Examples []string `json:"examples"`
	Hardline bool     `json:"hardline"` // nothing lifts it
}

// Rules lists the gate's rules, the hardline ones first.
func Rules() []Rule {
	var rules []Rule
	for _, r := range risk.Rules() {
		rules = append(rules, Rule{ID: r.ID, Reason: r.Reason, Examples: slices.Clone(r.Examples), Hardline: r.Hardline})
	}
	return rules
}

// denied returns the first glob that matches the whole text or any command in it.
func denied(globs []string, s subject) (string, bool) {
	if len(globs) == 0 {
		return "", false
	}
	texts := []string{strings.ToLower(strings.TrimSpace(s.text))}
	for _, argv := range s.Commands {
		texts = append(texts, strings.ToLower(strings.Join(argv, " ")))
	}

	for _, glob := range globs {
		lower := strings.ToLower(strings.TrimSpace(glob))
		if slices.ContainsFunc(texts, func(text string) bool { return text == lower || match(lower, text) }) {
			return glob, true
		}
	}
	return "", false
}

// uncovered returns the findings that no entry allows.
func (s subject) uncovered(entries []string, findings []risk.Finding) []risk.Finding {
	if len(entries) == 0 {
		return findings
	}
	whole := strings.TrimSpace(s.text)
	escaped := literal(whole)
	unallowed := slices.Clone(findings)
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		if entry == "" {
			continue
		}

		exact := entry == whole || entry == escaped
		rules, isKey := HermesRules(entry)
		unallowed = slices.DeleteFunc(unallowed, func(f risk.Finding) bool {
			if fromHook(f) {
				return entry == f.Rule // an entry that allows a command does not answer a hook's question
			}
			return exact || entry == f.Rule || isKey && slices.Contains(rules, f.Rule) || covers(entry, f)
		})
	}
	return unallowed
}

// covers reports whether an entry matches the one simple command that a finding is about.
func covers(entry string, f risk.Finding) bool {
	switch {
	case f.Part == "":
		return false
	case entry == f.Part:
		return true
	case f.Redirect && !strings.ContainsAny(entry, "<>"):
		return false // "echo *" says nothing of where the output may go
	case f.Climbs && !strings.Contains(entry, ".."):
		return false // nor does "rm -r build/*" mean build/../..
	}
	return match(entry, f.Part)
}

// CheckAllow reports what is wrong with an entry of command_allowlist or of a
// job's allow: a mistyped rule id, a rule that nothing lifts, or a bad glob.
func CheckAllow(entry string) error {
	entry = strings.TrimSpace(entry)
	if _, ok := HermesRules(entry); ok {
		return nil
	}

	var ids []string
	for _, r := range risk.Rules() {
		if r.ID == entry && r.Hardline {
			return fmt.Errorf("%q is a hardline rule, which nothing lifts; remove the entry", entry)
		}
		if r.ID == entry {
			return nil
		}
		ids = append(ids, r.ID)
	}

	if entry == hookPrefix {
		return fmt.Errorf("%q lacks the hook's rule_key; write it after the colon", entry)
	}

	// Rule ids are bare words with an underscore; few whole commands are.
	bare := entry != "" && strings.Trim(strings.ToLower(entry), "abcdefghijklmnopqrstuvwxyz_-") == ""
	if bare && (strings.Contains(entry, "-") || risk.Routine(entry)) {
		hint := strict.Suggest(strings.ReplaceAll(strings.ToLower(entry), "-", "_"), ids)
		if strings.HasPrefix(hint, "did you mean") {
			return fmt.Errorf("%q is not a rule id; %s", entry, hint)
		}
		if strings.Contains(entry, "_") {
			return fmt.Errorf("%q is not a rule id; `nightjar approvals rules` lists them", entry)
		}
	}
	return CheckDeny(entry)
}

// CheckDeny reports what is wrong with an entry of approvals.deny.
func CheckDeny(glob string) error {
	if strings.TrimSpace(glob) == "" {
		return errors.New("an empty entry matches nothing; remove it")
	}
	for i := 0; i < len(glob); i++ {
		if glob[i] == '\\' {
			i++
		} else if glob[i] == '[' && classEnd(glob[i:]) < 0 {
			return fmt.Errorf(`%q has a [ with no ]; close it, or write \[ for the character itself`, glob)
		}
	}
	return nil
}
