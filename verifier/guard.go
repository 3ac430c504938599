package verifier

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	// A verifier delivers at most rateCount notes and cautions in rateTurns
	// turns. Blockers are not limited.
	rateCount, rateTurns = 6, 10
	maxRemembered        = 4096
)

// filters are the guard's checks on the reviews of one turn.
type filters struct {
	evidence bool // a finding must quote what was reviewed
	agree    int  // how many reviews must raise it
}

// apply sets Accepted and Reason on each answer, and returns them as findings.
func (g filters) apply(answers []answer, sub subject) []Finding {
	findings := make([]Finding, len(answers))
	var raised []*Finding
	reviewed := readings(sub.task + "\x00" + sub.work)
	for i, a := range answers {
		findings[i] = a.Finding
		f := &findings[i]
		switch {
		case f.Severity == None:
		case emptyPhrase(f.Finding):
			f.Reason = "empty phrase: the finding says nothing"
		case g.evidence && (quote(f.Evidence) == "" || sub.onlyHeadings(f.Evidence)):
			f.Reason = "no evidence: the finding quotes nothing"
		case g.evidence && !occurs(f.Evidence, reviewed) && !occurs(f.Evidence, readings(a.read)):
			f.Reason = "evidence not found in what was reviewed"
		default:
			raised = append(raised, f)
		}
	}

	g.vote(raised, reviewed, len(answers))
	for i := range findings {
		findings[i].Evidence = clip(findings[i].Evidence, maxFieldChars)
	}
	return findings
}

// vote accepts one finding for each point that enough reviews raise, at the
// highest severity that enough of them give it.
func (g filters) vote(raised []*Finding, reviewed []string, reviews int) {
	slices.SortStableFunc(raised, func(a, b *Finding) int { return cmp.Compare(rank(b.Severity), rank(a.Severity)) })
	const merged = "agreement: counted toward another review's finding"
	for _, f := range raised {
		if f.Reason != "" {
			continue
		}
		var others []*Finding
		votes := 1
		for _, other := range raised {
			if other != f && overlap(f.Evidence, other.Evidence, reviewed) {
				others = append(others, other)
				if rank(other.Severity) >= rank(f.Severity) {
					votes++
				}
			}
		}

		if votes < g.agree {
			f.Reason = fmt.Sprintf("no agreement: %d of %d reviews raised it, and %d must", votes, reviews, g.agree)
			continue
		}

		f.Accepted = true
		for _, other := range others {
			if !other.Accepted && rank(other.Severity) <= rank(f.Severity) {
				other.Reason = merged
			}
		}
	}
}

// canonical drops spacing and case, and straightens typographic quotes.
func canonical(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return -1
		case r == '‘' || r == '’':
			return '\''
		case r == '“' || r == '”':
			return '"'
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, norm.NFC.String(text))
}

// readings returns text in canonical form as it stands and with its JSON escapes undone:
// a model that quotes a call's arguments may do either.
func readings(text string) []string {
	if !strings.Contains(text, `\`) {
		return []string{canonical(text)}
	}
	var plain strings.Builder
	for rest := text; rest != ""; {
		r, _, tail, err := strconv.UnquoteChar(rest, '"')
		if err != nil {
			r = rune(rest[0])
			tail = rest[1:]
		}
		plain.WriteRune(r)
		rest = tail
	}
	return []string{canonical(text), canonical(plain.String())}
}

// quote returns evidence in canonical form and without the marks around it, or "" if it
// is too slight to point at anything.
func quote(evidence string) string {
	q := strings.Trim(canonical(evidence), "\"'`")
	if len(q) < 2 || !strings.ContainsFunc(q, isWordRune) || strings.Contains(q, "\x00") {
		return ""
	}
	return q
}

// onlyHeadings reports whether a quote holds nothing but the words that we put
// around the work.
func (s subject) onlyHeadings(evidence string) bool {
	q := quote(evidence)
	for _, label := range s.labels {
		q = strings.ReplaceAll(q, "["+canonical(label)+"]", "")
		if strings.Trim(q, "[]") == canonical(label) && strings.ContainsAny(q, "[]") {
			return true
		}
	}
	return quote(q) == ""
}

func occurs(evidence string, texts []string) bool {
	q := quote(evidence)
	return q != "" && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, q) })
}

// overlap says whether two quotes share a stretch of the reviewed text.
func overlap(a, b string, texts []string) bool {
	a = quote(a)
	b = quote(b)
	if a == "" || b == "" {
		return false
	}
	if strings.Contains(a, b) || strings.Contains(b, a) {
		return true
	}

	for _, text := range texts {
		for from := 0; ; from++ {
			at := strings.Index(text[from:], a)
			if at < 0 {
				break
			}
			from += at

			// Wherever b lies in this stretch, it has a byte in common with a.
			around := text[max(0, from-len(b)+1):min(len(text), from+len(a)+len(b)-1)]
			if strings.Contains(around, b) {
				return true
			}
		}
	}
	return false
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// normalise reduces text to its words in lower case.
func normalise(text string) string {
	words := strings.FieldsFunc(strings.ToLower(norm.NFKC.String(text)), func(r rune) bool { return !isWordRune(r) })
	return strings.Join(words, " ")
}

// filler holds the words of findings such as "no issues found" and "looks good".
const filler = " a all and any at carry concern concerns continue detected everything far finding findings fine found further good " +
	"here issue issues it lgtm look looks me n nil no none nothing null ok okay on problem problems proceed seems so sound the this time to track "

// emptyPhrase says whether a finding gives the agent nothing to act on.
func emptyPhrase(finding string) bool {
	words := normalise(finding)
	switch words {
	case "stop", "done", "complete", "keep going", "good job", "good work", "well done", "all is well", "everything is fine",
		"nothing to add", "nothing to report", "nothing to flag", "nothing to note", "no comment", "no action needed", "no changes needed":
		return true
	}

	for word := range strings.FieldsSeq(words) {
		if !strings.Contains(filler, " "+word+" ") {
			return false
		}
	}
	return true
}

// remark is a delivered finding, normalised.
type remark struct{ words, severity string }

// memory is what one verifier has delivered in a conversation.
type memory struct {
	said  []remark // oldest first
	turns []int    // of the latest notes and cautions
}

// filter drops an accepted finding that is a repeat or over the rate. The same
// words at a higher severity are no repeat.
func (m *memory) filter(f *Finding) {
	key := normalise(f.Finding)
	m.turns = slices.DeleteFunc(m.turns, func(turn int) bool { return turn <= f.Turn-rateTurns })
	switch {
	case slices.ContainsFunc(m.said, func(old remark) bool { return old.words == key && rank(old.severity) >= rank(f.Severity) }):
		f.Accepted = false
		f.Reason = "repeat: a duplicate of an earlier finding"
	case f.Severity != Blocker && len(m.turns) >= rateCount:
		f.Accepted = false
		f.Reason = fmt.Sprintf("rate limit: %d notes and cautions in %d turns", rateCount, rateTurns)
	default:
		m.said = appendBounded(m.said, remark{key, f.Severity}, maxRemembered)
		if f.Severity != Blocker {
			m.turns = append(m.turns, f.Turn)
		}
	}
}

// forgetBlockers lets a fault that was corrected, and then comes back, block again.
func (m *memory) forgetBlockers(except []blocker) {
	m.said = slices.DeleteFunc(m.said, func(old remark) bool {
		return old.severity == Blocker && !slices.ContainsFunc(except, func(b blocker) bool { return normalise(b.Finding.Finding) == old.words })
	})
}
