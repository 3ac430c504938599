package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

// Card is the drafts of one item, or one draft that has no item.
type Card struct {
	Key    string       // stays the same as drafts come and go
	Drafts []jobs.Draft // oldest first
}

// Cards is a page of cards, and how much there is in all.
type Cards struct {
	Cards  []Card
	Next   string // the After of the next page; empty on the last
	Total  int    // cards
	Drafts int
	Held   int
}

// The places of a card in the order of review. A card has that of its most pressing draft.
const (
	rankStuck    = iota // failed, or may have arrived
	rankObjected        // held, with the verifier's finding
	rankWarned          // held, with a reason or a figure that has no source
	rankHeld
	rankLeaving
	rankSettled
)

func rankOf(d ledger.DraftStub) int {
	switch d.Status {
	case jobs.DraftFailed, jobs.DraftUnknown:
		return rankStuck
	case jobs.DraftApproved, jobs.DraftSending:
		return rankLeaving
	case jobs.DraftSent, jobs.DraftRejected, jobs.DraftExpired:
		return rankSettled
	}
	switch {
	case d.Objected:
		return rankObjected
	case d.Warned:
		return rankWarned
	}
	return rankHeld
}

// cardStub is a card before its drafts are read.
type cardStub struct {
	key     string
	place   int // in the order of age
	rank    int
	matches bool // the search
	ids     []string
	held    []string
}

// cardStubs groups all the drafts that a query picks, and puts the cards in order.
func cardStubs(r *ledger.Reader, q ledger.DraftQuery, search string) []*cardStub {
	q.After = ""
	q.Limit = 0
	search = strings.TrimSpace(search)
	var mentions ledger.Mentions
	if search != "" {
		mentions = r.SearchDrafts(q, search)
	}

	var cards []*cardStub
	byKey := map[string]*cardStub{}
	for _, d := range r.DraftStubs(q) {
		key := d.ID
		if d.Item != "" {
			key = d.Job + "/" + d.Item
		}
		card := byKey[key]
		if card == nil {
			card = &cardStub{key: key, place: len(cards), rank: rankSettled}
			byKey[key] = card
			cards = append(cards, card)
		}

		card.rank = min(card.rank, rankOf(d))
		card.matches = card.matches || search == "" || mentions.Include(d)
		card.ids = append(card.ids, d.ID)
		if d.Status == jobs.DraftHeld {
			card.held = append(card.held, d.ID)
		}
	}

	cards = slices.DeleteFunc(cards, func(card *cardStub) bool { return !card.matches })
	slices.SortFunc(cards, func(a, b *cardStub) int {
		if a.rank == rankSettled && b.rank == rankSettled {
			return cmp.Compare(b.place, a.place)
		}
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.place, b.place))
	})
	return cards
}

// Cards groups the drafts that a query picks by item. Doubtful cards come first, and then
// the oldest; those that are wholly settled come last, newest first. With search, only
// cards that have that text in a draft or in their item are kept. q.Limit counts cards,
// and q.After is a card's key.
func (h Outbox) Cards(q DraftQuery, search string) (Cards, error) {
	if err := h.s.known(q.Job); err != nil {
		return Cards{}, err
	}

	cursorIsGone := false
	page, err := ledger.Read(h.s.ledger, func(r *ledger.Reader) Cards {
		stubs := cardStubs(r, q.forLedger(), search)
		page := Cards{Total: len(stubs)}
		for _, card := range stubs {
			page.Drafts += len(card.ids)
			page.Held += len(card.held)
		}

		last := slices.IndexFunc(stubs, func(card *cardStub) bool { return card.key == q.After })
		cursorIsGone = q.After != "" && last < 0
		stubs = stubs[last+1:]
		if q.Limit > 0 && len(stubs) > q.Limit {
			stubs = stubs[:q.Limit]
			page.Next = stubs[q.Limit-1].key
		}
		page.Cards = h.readCards(r, stubs)
		return page
	})
	if cursorIsGone {
		return Cards{}, errorf(ErrConflict, "the card %q is no longer in the list; start again from the first page", q.After)
	}
	return page, err
}

func (h Outbox) readCards(r *ledger.Reader, stubs []*cardStub) []Card {
	var ids []string
	for _, stub := range stubs {
		ids = append(ids, stub.ids...)
	}
	byID := map[string]jobs.Draft{}
	for _, d := range h.s.outbox().View(r, draftsByID(r, ids)) {
		byID[d.ID] = d
	}

	cards := make([]Card, len(stubs))
	for i, stub := range stubs {
		cards[i].Key = stub.key
		for _, id := range stub.ids {
			if d, found := byID[id]; found {
				cards[i].Drafts = append(cards[i].Drafts, d)
			}
		}
	}
	return cards
}

func draftsByID(r *ledger.Reader, ids []string) []ledger.Draft {
	const idsPerQuery = 500
	var drafts []ledger.Draft
	for part := range slices.Chunk(ids, idsPerQuery) {
		drafts = append(drafts, r.Drafts(ledger.DraftQuery{IDs: part})...)
	}
	return drafts
}

// HeldOnCards returns the held drafts of every card that Cards would give, oldest first.
// Each has only its id, what its digest covers, and its reason, finding and untraced figures.
func (h Outbox) HeldOnCards(q DraftQuery, search string) ([]jobs.Draft, error) {
	if err := h.s.known(q.Job); err != nil {
		return nil, err
	}
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) []jobs.Draft {
		picked := q.forLedger()
		onCards := map[string]bool{}
		for _, card := range cardStubs(r, picked, search) {
			for _, id := range card.held {
				onCards[id] = true
			}
		}

		picked.Status = []jobs.DraftStatus{jobs.DraftHeld}
		picked.After = ""
		picked.Limit = 0
		return slices.DeleteFunc(r.DraftContents(picked), func(d jobs.Draft) bool { return !onCards[d.ID] })
	})
}

// Counts counts some jobs' drafts that are not sent, rejected or expired.
func (h Outbox) Counts(ofJobs []string) (map[jobs.DraftStatus]int, error) {
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) map[jobs.DraftStatus]int {
		counts := map[jobs.DraftStatus]int{jobs.DraftHeld: 0, jobs.DraftApproved: 0, jobs.DraftSending: 0, jobs.DraftFailed: 0, jobs.DraftUnknown: 0}
		for _, d := range r.DraftStubs(DraftQuery{Jobs: ofJobs}.forLedger()) {
			counts[d.Status]++
		}
		return counts
	})
}

// Origin is what a draft came from. Each part is nil if the draft has no such thing.
type Origin struct {
	Item     *jobs.Item  // as it stood when the draft was written
	ItemNow  *jobs.Item  // only if its fields have changed since
	Replaced *jobs.Draft // without its history
	Findings []jobs.Step // the accepted ones of its conversation, newest first
}

// Origins returns the origin of each draft.
func (h Outbox) Origins(drafts []jobs.Draft) ([]Origin, error) {
	return ledger.Read(h.s.ledger, func(r *ledger.Reader) []Origin {
		itemsByRun := map[string][]string{}
		for _, d := range drafts {
			itemsByRun[d.Run] = append(itemsByRun[d.Run], d.Item)
		}
		type conversation struct{ run, item string }
		findings := map[conversation][]jobs.Step{}
		for id, items := range itemsByRun {
			run, kept := r.Run(id)
			if !kept {
				continue
			}
			for _, step := range r.ItemFindings(run, items) {
				key := conversation{id, step.Item}
				findings[key] = append(findings[key], step)
			}
		}

		origins := make([]Origin, len(drafts))
		for i, d := range drafts {
			origins[i] = originOf(r, d)
			origins[i].Findings = findings[conversation{d.Run, d.Item}]
		}
		return origins
	})
}

func originOf(r *ledger.Reader, d jobs.Draft) Origin {
	var origin Origin
	if d.Replaces != "" {
		if old, found := r.Draft(d.Replaces); found {
			origin.Replaced = &old.Draft
		}
	}

	then, found := r.ItemAsOf(d.Job, d.Item, d.CreatedAt)
	if !found {
		return origin
	}
	origin.Item = &then.Item
	if now, _ := r.Item(d.Job, d.Item); !maps.Equal(now.Fields, then.Fields) {
		origin.ItemNow = &now.Item
	}
	return origin
}
