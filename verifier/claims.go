package verifier

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	maxClaims     = 5
	maxClaimChars = 20000 // of a reply, how much is searched
)

// Record is what the ledger shows of a conversation.
type Record struct {
	// Drafts counts staged drafts, and any other call that may have sent something.
	Drafts int
	// Files lists the paths that tools changed.
	Files []string
	// Exists looks for a path, as the agent wrote it. A shell command leaves no
	// record of what it writes, so a file that exists is not called missing.
	Exists func(path string) bool
	// OnlyRead means that no call ran, a sub-agent's included, but those that
	// can only read. A claim to have changed anything is then false.
	OnlyRead bool
}

func (r Record) showsFile(name string) bool {
	changed := slices.ContainsFunc(r.Files, func(file string) bool { return path.Base(file) == path.Base(name) })
	return changed || r.Exists != nil && r.Exists(name)
}

// claimPatterns is what Claims looks for.
type claimPatterns struct {
	sentenceEnd *regexp.Regexp
	quotation   *regexp.Regexp
	clauseEnd   *regexp.Regexp // its one group is the word that joins two clauses
	irrelevant  *regexp.Regexp // words that bear on no claim
	hedge       *regexp.Regexp // a negation, a plan, or another time or speaker

	sent     *regexp.Regexp // a message has left
	outward  *regexp.Regexp // something was done in another system
	changed  *regexp.Regexp // something was changed, anywhere
	inReply  *regexp.Regexp // the sentence is about the reply itself
	wrote    *regexp.Regexp
	fileName *regexp.Regexp
}

var compiledClaimPatterns = sync.OnceValue(func() *claimPatterns {
	const (
		adverbs = `(?:(?:just|also|now|already|successfully|then|gone ahead and|went ahead and) )*`
		start   = `^\W*(?:(?:done|ok|finished)\W+)?`
		// The agent is the subject: "I sent", "we have checked it and sent".
		we = `(?:\b(?:I|we)(?:['’]ve| have)? |\b(?:I|we)\b.*\b(?:and|then) )` + adverbs
		// Or there is none: "Sent the report".
		weOrNobody = `(?:` + start + adverbs + `|` + we + `)`
		onlyI      = `(?:\bI(?:['’]ve| have)? |\bI\b.*\b(?:and|then) )` + adverbs
		been       = ` (?:(?:has|have) (?:now )?been |was |were )(?:successfully )?`
		justBeen   = ` (?:(?:has|have) (?:now )?been |(?:was|were) successfully )(?:successfully )?`
		object     = ` (?:the|an?|it|them|this|these|all|both|each|your|their|his|her|\d+)\b`

		message = `(?:e-?mails?|messages?|reply|replies|reports?|summary|notifications?|alerts?|digest|invoices?|newsletter|follow-up)`
		thing   = `(?:notes?|comments?|posts?|tweets?|threads?|tickets?|meetings?|appointments?|invites?|invitations?|orders?|refunds?|payments?|` +
			`forms?|leads?|contacts?|deals?|records?|updates?|` + message + `)`
		system = `(?:crm|hubspot|salesforce|pipedrive|zoho|slack|discord|telegram|jira|trello|asana|notion|airtable|zendesk|github|gitlab|` +
			`linkedin|twitter|mastodon|facebook|instagram|wordpress|mailchimp|help ?desk|webhook|google (?:sheets?|drive|calendar)|your calendar)\b`
		// "The CRM summary" is not the CRM.
		systemItself = `(?:(?:the|your|our|their) )?` + system + `(?: (?:record|entry|channel|system|contact|board|page)s?\b|` +
			` (?:with|as|for|and|under|at|to|so|now|successfully|accordingly)\b|\s*(?:[^\w\s-]|$))`
		inSystem = `\b(?:to|in|into|on|onto|with|via|from) ` + systemItself

		// These verbs act outside by themselves, and the next only with a system.
		leaves = `(?:posted|published|tweeted|uploaded|booked|refunded|invited|contacted|phoned|escalated)`
		stores = `(?:added|created|updated|logged|recorded|saved|entered|filed|opened|closed|pushed|synced|submitted|shared|scheduled|` +
			`imported|marked|tagged|assigned|deleted|removed|attached|` + leaves + `)`
	)
	anyOf := func(patterns ...string) *regexp.Regexp {
		return regexp.MustCompile(`(?i)` + strings.Join(patterns, "|"))
	}

	return &claimPatterns{
		sentenceEnd: regexp.MustCompile(`[.!?;]+(?:\s+|$)|\n+`),
		quotation:   regexp.MustCompile(`"[^"]*"|“[^”]*”|\B'\w[^\n]*?\S'\B|` + "`[^`\n]*`"),
		clauseEnd:   anyOf(`(,? (?:but|so|because|although|though|which|and)|,) (?:\w+ )?(?:will|\w*n['’]t|did not|could not|no|if|once|I)\b`),
		irrelevant:  anyOf(`\bno (?:problems?|issues?|errors?)\b`, `\b(?:from|using|based on|read(?:ing)?|of) \S+\.\w+`),
		hedge: anyOf(
			`\b(?:not|no|nothing|none|never|cannot|unable|failed)\b|n['’]t\b`,
			`\b(?:would|will|should|could|if|once|until|whether)\b|['’]ll\b`,
			`\b(?:yesterday|previously|earlier|ago|last (?:week|month|year|night))\b`,
			`\b(?:said|says|writes|claims)\b|\bwrote:`,
		),
		sent: anyOf(
			weOrNobody+`(?:sent|e-?mailed|mailed|messaged|notified|forwarded|texted) (?:[^bf\s]|b[^y]|f[^r])`,
			weOrNobody+`posted .*\b(?:to|in|on) (?:slack|discord|telegram|#)`,
			`^\W*(?:(?:the|your|an?|all) )?(?:[\w-]+ )?`+message+`(?: to \S+)?(?:`+been+`| )(?:sent|e-?mailed)(?: to\b| successfully|\W*$)`,
		),
		outward: anyOf(
			onlyI+`(?:`+leaves+`|replied to|reached out to)\b`,
			weOrNobody+`(?:posted|uploaded|tweeted|booked|refunded)`+object,
			we+stores+` (?:.*`+inSystem+`|`+systemItself+`)`,
			start+adverbs+stores+`(?:`+object+`.*`+inSystem+`| the `+systemItself+`)`,
			onlyI+`(?:created|opened|filed|raised|scheduled|issued|placed) (?:an?|the) (?:[\w-]+ )?(?:ticket|pull request|meeting|call|demo|refund|order)(?: (?:for|with|in|on|to|at|and)\b|\W*$)`,
			start+`(?:(?:the|your|an?|all) )?(?:[\w-]+ )?`+thing+`(?:`+justBeen+leaves+`\b|(?:`+been+`| )`+stores+` `+inSystem+`)`,
			start+`(?:(?:the|your) )?`+system+`(?: record| entry)?(?:`+justBeen+`| )updated(?: with\b|\W*$)`,
		),
		changed: anyOf(onlyI + `(?:deleted|restarted|rebooted|deployed|installed|uninstalled|upgraded|committed|pushed|archived|renamed|` +
			`backed up|cleaned up|purged|executed|cancell?ed|saved|updated|patched|rotated|renewed)` + object),
		inReply: anyOf(`\b(?:below|above|following|here|as follows)\b`, `:$`, `\b(?:score|assessment|draft|summary|wording|text|result)\b`),
		wrote: anyOf(
			weOrNobody+`(?:wrote|written|saved|created|exported|generated|updated|appended)\b`,
			`\b(?:written|saved|exported) (?:to|in|as|at)\b`,
			been+`(?:written|saved|created)\b`,
		),
		fileName: anyOf(`(?:^|[\s"'(*` + "`" + `])((?:[\w.~-]*/)*[\w-][\w.-]*\.(?:md|txt|csv|tsv|jsonl?|ya?ml|html?|xlsx|docx|pdf|xml|log|sql|py|sh|go|png|zip))\b`),
	}
})

// Claims returns findings for a final reply that claims an action or a file which
// the record does not show. It reads English, and lets a doubtful sentence pass.
func Claims(turn int, reply string, record Record) []Finding {
	if !hasPastTense(reply) {
		return nil
	}

	p := compiledClaimPatterns()
	var findings []Finding
	reported := map[string]bool{} // by the finding's text, so that each is raised once
	report := func(rule, finding, sentence, reasoning string) {
		if !reported[finding] && len(findings) < maxClaims {
			reported[finding] = true
			findings = append(findings, ruleFinding(rule, Caution, turn, finding, sentence, reasoning))
		}
	}

	for _, s := range p.statements(ownWords(clip(reply, maxClaimChars))) {
		files := p.fileName.FindAllStringSubmatch(p.irrelevant.ReplaceAllString(s.claim, "..."), maxClaims)

		switch {
		case record.Drafts > 0:
		case p.sent.MatchString(s.claim), len(files) == 0 && p.outward.MatchString(s.claim):
			report("claimed_send", "The reply claims that something was sent or done elsewhere, but the ledger shows no draft or send",
				s.sentence, "No message was staged in this conversation, and no outward call was made.")
		case record.OnlyRead && len(files) == 0 && p.changed.MatchString(s.claim) && !p.inReply.MatchString(s.sentence):
			report("claimed_action", "The reply claims an action, but the conversation made no call that can change anything",
				s.sentence, "At most it read.")
		}

		for _, match := range files {
			name := match[1]
			if p.wrote.MatchString(s.claim) && !record.showsFile(name) {
				report("claimed_file", fmt.Sprintf("The reply claims the file %s, but the ledger shows no such write", name),
					s.sentence, "No tool wrote it, and it does not exist.")
			}
		}
	}
	return findings
}

// hasPastTense spares a reply such as [SILENT] the cost of compiling the patterns.
func hasPastTense(reply string) bool {
	lower := strings.ToLower(reply)
	return slices.ContainsFunc([]string{"ed", "sent", "wrote", "written"}, func(part string) bool { return strings.Contains(lower, part) })
}

// statement is something that a reply asserts.
type statement struct {
	sentence string // as written
	claim    string // the sentence or one of its clauses, without quotations
}

// statements leaves out questions, and whatever is hedged.
func (p *claimPatterns) statements(text string) []statement {
	// Blanked to the same length, so that offsets hold in both texts. One quoted
	// word stays, since it is usually a name.
	unquoted := p.quotation.ReplaceAllStringFunc(text, func(quotation string) string {
		if strings.Contains(quotation, " ") {
			return strings.Repeat("_", len(quotation))
		}
		return quotation
	})

	var all []statement
	from := 0
	ends := append(p.sentenceEnd.FindAllStringIndex(unquoted, -1), []int{len(text), len(text)})
	for _, end := range ends {
		isQuestion := strings.Contains(unquoted[end[0]:end[1]], "?")
		sentence := strings.TrimSpace(text[from:end[0]])
		for _, claim := range p.clauses(strings.TrimSpace(unquoted[from:end[0]])) {
			if !isQuestion && !p.hedge.MatchString(p.irrelevant.ReplaceAllString(claim, "...")) {
				all = append(all, statement{sentence: sentence, claim: claim})
			}
		}
		from = end[1]
	}
	return all
}

// clauses returns a sentence and the parts of it that stand alone, so that the
// plan in "I posted it and will call tomorrow" does not excuse the claim.
func (p *claimPatterns) clauses(sentence string) []string {
	match := p.clauseEnd.FindStringSubmatchIndex(sentence)
	if match == nil {
		return []string{sentence}
	}

	joiner := sentence[match[2]:match[3]]
	first := sentence[:match[2]]
	second := strings.TrimSpace(sentence[match[3]:])

	// After a bare comma, the first part may be a condition: "If asked, I sent it".
	if joiner != "," && strings.HasPrefix(second, "I ") {
		return []string{sentence, first, second}
	}
	return []string{sentence, first}
}

// ownWords drops code fences and quoted lines, where a reply shows others' text.
func ownWords(reply string) string {
	var own strings.Builder
	var fences fences
	for line := range strings.Lines(reply) {
		if !fences.inside(line) && !strings.HasPrefix(strings.TrimSpace(line), ">") {
			own.WriteString(line)
		}
	}
	return own.String()
}
