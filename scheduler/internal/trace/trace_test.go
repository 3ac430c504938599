package trace

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestUntraced(t *testing.T) {
	for _, c := range []struct {
		name, source, draft string
		want                []string
	}{
		{"an amount in any spelling", "It costs EUR 4.00 a month.", "€4, 4 €, 4,00 EUR, EUR4, 4 euros or four euros", nil},
		{"another amount", "It costs EUR 4 a month.", "Only EUR 3.20, or €40.", []string{"EUR 3.20", "€40"}},
		{"another currency", "It costs EUR 4.", "It costs $4.", []string{"$4"}},
		{"a sum", "EUR 4 a person; 180 nurses", "EUR 720 for 180 nurses", []string{"EUR 720"}},
		{"thousands", "We have 1,200 staff.", "1.200, 1200, 1 200, 1'200 or 1.2k", nil},
		{"part of a number", "We have 1,200 staff.", "200 staff, or 12", []string{"200", "12"}},
		{"thousands with cents", "€1.234,50", "EUR 1,234.5", nil},
		{"millions", "$2,500,000 raised", "$2.5 million, $2.5M, but not $3m", []string{"$3m"}},
		{"a percentage", "Late calls fell by 61 per cent.", "61%, 61 % or 61 percent", nil},
		{"a number is no percentage", "A demo takes 20 minutes; role, up to 10", "20% off, or ten percent", []string{"20%", "ten percent"}},
		{"a number is no amount", "staff: 180", "for €180", []string{"€180"}},
		{"a field's name gives the unit", "budget: 5000\n{\"discount_pct\": 15}", "€5,000 with 15% off", nil},
		{"a table's cells", "basic,4,180\nplus,6.50,20", "€4 for 180, or €6.50", nil},
		{"a range", "10-20% less, for €4 to 6", "from 10%, and €6", nil},
		{"a range of amounts", "between €1000 and €2000", "€1000-2000", nil},
		{"words in a source", "Six shops, zwölf Leute", "6 shops and 12 people", nil},
		{"list numbering", "", "1. First\n2) Second\n(3) Third\n- 4. Fourth\n5/ Fifth\n6/7 Sixth\nStep 8: go (2/5)\nEnd 3/5", nil},
		{"numbering within a line", "", "We (1) plan (2) publish (3) swap", nil},
		{"numbering vouches for nothing", "3. Search the list.", "It takes 3 days.", []string{"3"}},
		{"slight words", "", "One or two ideas, 1 or 2 calls, a B2B tool, Q3, 2FA, CO2 and 1 question", nil},
		{"a unit on a number", "a 30-day trial", "30 days, 10x faster, in 45min", []string{"10x", "45"}},
		{"dates", "by 1 March 2026", "2026-03-01, 01.03.2026, 3/1/26, March 1st; not 2026-04-17", []string{"2026-04-17"}},
		{"a date's parts", "date: 2026-01-13T16:42:00Z", "on 13 January 2026 at 4:42 pm", nil},
		{"times", "We open at 15:00.", "3 pm, 3:00 or 15 Uhr, not 10:30 am", []string{"10:30 am"}},
		{"years", "from 2020 to 2025", "2020-2025", nil},
		{"a link in any spelling", "See https://www.Example.com/blog/42/?utm=x", "(http://example.com/blog/42), example.com and [it](https://example.com/blog/42#top).", nil},
		{"another link", "https://example.com/blog", "https://example.com/pricing, www.other.example or cal.com/demo.", []string{"https://example.com/pricing", "www.other.example", "cal.com/demo"}},
		{"a link's digits", "https://example.com/2031/77", "77 shops", []string{"77"}},
		{"files are no links", "", "See voice.md, leads.csv and Node.js/React.", nil},
		{"mail", "Ann <Ann@Example.com>", "ann@example.com, example.com, not jo.ann@example.com.", []string{"jo.ann@example.com"}},
		{"a phone number in any spelling", "+44 20 7946 0142", "020 7946 0142, +44 (0)20 7946-0142, 00442079460142", nil},
		{"a phone number gains its code", "Phone: (202) 555-0117", "+1 202-555-0117 or 2025550117", nil},
		{"another phone number", "+44 20 7946 0142", "Call +44 20 7946 0143 or 555-123-4567.", []string{"+44 20 7946 0143", "555-123-4567"}},
		{"a phone number's groups", "+44 20 7946 0142", "20 shops", []string{"20"}},
		{"no spaces between words", "従業員は180人です", "180人、200人", []string{"200"}},
		{"full-width digits", "従業員は１，２００人、予算は300万円", "1200人に３００万円、１５％引きで４５日", []string{"１５％", "４５"}},
		{"each once", "", "15% now, 15% later", []string{"15%"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := NewIndex([]Source{{Text: c.source}}).Untraced(c.draft)
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAnEchoIsNoSource(t *testing.T) {
	index := NewIndex([]Source{{Text: "EUR 4"}, {Text: "echo EUR 4, 20% off", ByModel: true}, {Text: "EUR 4, 20% off, 7 days"}})

	if got := index.Untraced("EUR 4, 20% off, 7 days"); !slices.Equal(got, []string{"20%"}) {
		t.Errorf("got %q, want only the figure that the model wrote first", got)
	}
}

func TestATextIsItsOwnSource(t *testing.T) {
	pieces := []string{"1", "20", "300", "0", ",", ".", " ", "-", "%", "€", "EUR", "k", "\n", "/", ":", "(", ")", "+", "a@b.com", "x.com", "http://", "ten", "pm", "é", "３", "．", "\xff"}
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // any number is a seed
	}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 20).Draw(t, "pieces"), "")
		if got := NewIndex([]Source{{Text: text}}).Untraced(text); len(got) > 0 {
			t.Fatalf("%q has the untraced figures %q", text, got)
		}
	})
}

func BenchmarkUntraced(b *testing.B) {
	source := strings.Repeat("We plan shifts for 180 nurses at EUR 4 each, see https://example.com/a or call +44 20 7946 0142.\n", 30)
	for b.Loop() {
		NewIndex([]Source{{Text: source}}).Untraced("EUR 720 for 180 nurses, with 10% off.")
	}
}
