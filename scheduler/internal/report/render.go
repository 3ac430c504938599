package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// What a report shows unless it is asked for all, so that it fits a screen.
const (
	shownOfKind  = 4
	shownDenials = 2
	shownJobs    = 30
	shownRunes   = 200
)

// Headline says in a few words whether anything needs a person.
func (r Report) Headline() string {
	switch n := len(r.Attention); n {
	case 0:
		return "Nothing needs you"
	case 1:
		return "1 thing needs you"
	default:
		return fmt.Sprintf("%d things need you", n)
	}
}

// style is what differs between plain text and Markdown.
type style struct {
	title, heading, entry, detail string // formats
	text, code                    func(string) string
	table                         func(*strings.Builder, [][]string)
}

// Text is the report for a terminal or a message. Unless all is set, long lists are cut.
func (r Report) Text(all bool) string {
	same := func(text string) string { return text }
	return r.render(all, style{"%s\n", "\n%s\n", "  %s\n", "      %s\n", same, same, func(b *strings.Builder, rows [][]string) {
		w := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
		for _, row := range rows {
			fmt.Fprintln(w, strings.Join(row, "\t"))
		}
		_ = w.Flush() // a Builder takes all
	}})
}

// Markdown is Text as Markdown, in which nothing from a model or an item is markup.
func (r Report) Markdown(all bool) string {
	return r.render(all, style{"# %s\n", "\n## %s\n\n", "- %s\n", "  - %s\n", escape, codeSpan, func(b *strings.Builder, rows [][]string) {
		for i, row := range rows {
			for _, cell := range row {
				b.WriteString("| " + escape(cell) + " ")
			}
			b.WriteString("|\n")
			if i == 0 {
				b.WriteString(strings.Repeat("|---", len(row)) + "|\n")
			}
		}
	}})
}

func (r Report) render(all bool, s style) string {
	var b strings.Builder
	const layout = "Mon 2 Jan 15:04"
	fmt.Fprintf(&b, s.title, "Nightjar report, "+r.Since.Format(layout)+" to "+r.Until.Format(layout+" MST"))
	fmt.Fprintf(&b, s.heading, r.Headline())

	seen := map[string]int{}
	hidden := 0
	for _, e := range r.Attention {
		seen[e.Kind]++
		if !all && seen[e.Kind] > shownOfKind && e.Kind != ledger.NoticeSuppressed {
			hidden++
		} else {
			e.render(&b, all, s)
		}
	}
	if hidden > 0 {
		fmt.Fprintf(&b, s.entry, fmt.Sprintf("and %d more: %s", hidden, s.code("nightjar report --all")))
	}

	b.WriteString("\n")
	if len(r.Jobs) == 0 {
		return b.String() + "There are no jobs yet. Write one with " + s.code("nightjar add") + ".\n"
	}
	lines := r.Jobs
	if !all && len(lines) > shownJobs {
		lines = slices.SortedStableFunc(slices.Values(lines), func(a, b Line) int { return b.weight() - a.weight() })[:shownJobs]
	}
	rows := [][]string{{"JOB", "RUNS", "ITEMS", "TOKENS", "COST"}}
	for _, l := range lines {
		rows = append(rows, l.row())
	}
	if len(r.Jobs) > 1 {
		rows = append(rows, r.Total.row())
	}
	s.table(&b, rows)
	if len(lines) < len(r.Jobs) {
		fmt.Fprintf(&b, "\nThe total covers %s: %s\n", plural(len(r.Jobs)-len(lines), "more job"), s.code("nightjar report --all"))
	}
	return b.String()
}

func (e Entry) render(b *strings.Builder, all bool, s style) {
	short := func(text string) string {
		if runes := []rune(oneLine(text)); !all && len(runes) > shownRunes {
			return string(runes[:shownRunes]) + "…"
		}
		return oneLine(text)
	}
	fmt.Fprintf(b, s.entry, s.text(strings.TrimPrefix(oneLine(e.Job)+": ", ": ")+oneLine(e.Summary))+"  ("+s.code(oneLine(e.Command))+")")
	// A blocked run's reason only repeats its denied call.
	if e.Reason != "" && (e.Kind != "blocked" || len(e.Denied) == 0) {
		fmt.Fprintf(b, s.detail, s.text(short(e.Reason)))
	}
	for i, d := range e.Denied {
		if !all && i == shownDenials {
			fmt.Fprintf(b, s.detail, "and "+plural(len(e.Denied)-i, "other call"))
			break
		}
		fmt.Fprintf(b, s.detail, "denied by "+s.text(short(d.Rule))+": "+s.code(short(d.Command)))
		if d.Item != "" {
			fmt.Fprintf(b, s.detail, "for the item "+s.code(short(d.Item))+". Warning: "+s.text(d.Warning))
		}

		switch {
		case d.Allow == "":
			fmt.Fprintf(b, s.detail, "no allow entry lifts that")
		case !all && len(d.Allow) > 2*shownRunes: // half a line would be no use
			fmt.Fprintf(b, s.detail, "for the line that allows it: "+s.code("nightjar report --all"))
		default:
			fmt.Fprintf(b, s.detail, "to allow it, in "+s.text(oneLine(d.File))+": "+s.code(d.Allow))
		}
	}
}

// weight ranks the jobs to show when not all fit: those in trouble, then those that ran.
func (l Line) weight() int {
	for status := range l.Statuses {
		if status.Failure() {
			return 2
		}
	}
	return min(l.Runs, 1)
}

func (l Line) row() []string {
	var runs, items []string
	count := func(into *[]string, n int, what string) {
		if n > 0 {
			*into = append(*into, fmt.Sprintf("%d %s", n, what))
		}
	}
	count(&runs, l.Statuses["ok"], "ok")
	for _, status := range slices.Sorted(maps.Keys(l.Statuses)) {
		if status != "ok" {
			count(&runs, l.Statuses[status], words(status))
		}
	}
	if l.Paused {
		runs = append(runs, "paused")
	}
	count(&items, l.Items.Done, "done")
	count(&items, l.Items.Failed, "failed")

	tokens := "-"
	cost := "-"
	if n := l.Usage.InputTokens + l.Usage.OutputTokens; n > 0 {
		tokens = fmt.Sprint(n)
		cost = dollars(l.Usage.USD)
	}
	return []string{cmp.Or(oneLine(l.Job), "total"), cmp.Or(strings.Join(runs, ", "), "none"), cmp.Or(strings.Join(items, ", "), "-"), tokens, cost}
}

func dollars(usd *float64) string {
	switch {
	case usd == nil:
		return "unknown"
	case *usd > 0 && *usd < 0.1:
		return fmt.Sprintf("$%.4f", *usd)
	}
	return fmt.Sprintf("$%.2f", *usd)
}

// oneLine keeps a model's text from driving a terminal or posing as a line of the report.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, strings.TrimSpace(text))
}

func escape(text string) string {
	var b strings.Builder
	for i, r := range text {
		if strings.ContainsRune("\\`*_[]<>|&~#!", r) || i == 0 && len(text) > 1 && strings.ContainsRune("-+", r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

func codeSpan(text string) string {
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}
