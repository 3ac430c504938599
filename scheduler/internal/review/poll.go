package review

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/scheduler/internal/journal"
	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
	"github.com/nightjar-cron/nightjar/scheduler/internal/outbox"
	"github.com/nightjar-cron/nightjar/scheduler/internal/services"
)

const (
	// standbyEvery is how often a node looks whether the one that polls a bot still lives.
	standbyEvery = 3 * time.Second
	// minPoll keeps a server that answers at once from being asked without pause.
	minPoll    = 200 * time.Millisecond
	maxBackoff = time.Minute
	// offsetLasts is longer than Telegram keeps an update, and shorter than the week
	// after which it starts to number them anew.
	offsetLasts = 48 * time.Hour
)

// Pollers reads the updates of each bot that shows drafts. It runs nothing while there is none.
type Pollers struct {
	Services *services.Current
	// Decide carries out a reviewer's decision.
	Decide func(context.Context, outbox.Decision) ([]jobs.Draft, error)

	mu      sync.Mutex
	stops   map[bot]context.CancelFunc
	stopped bool
	running sync.WaitGroup
}

func botOf(set *services.Set, channel string) (bot, bool) {
	config := set.Channels[channel]
	b := bot{baseURL: config.BaseURL, token: strings.TrimSpace(set.Getenv(config.TokenEnv))}
	return b, config.Type == "telegram" && b.token != ""
}

// Update polls the bots that these jobs need, and no others.
func (p *Pollers) Update(ctx context.Context, all map[string]*jobs.Job) {
	set := p.Services.Peek()
	var wanted []bot
	for _, job := range all {
		for _, channel := range job.ReviewIn {
			if b, ok := botOf(set, channel); ok && set.DecidesOnTelegram(job.Name) {
				wanted = append(wanted, b)
			}
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for b, stop := range p.stops {
		if !slices.Contains(wanted, b) {
			stop()
			delete(p.stops, b)
		}
	}
	for _, b := range wanted {
		if p.stops[b] != nil || p.stopped {
			continue
		}
		if p.stops == nil {
			p.stops = map[bot]context.CancelFunc{}
		}
		polling, stop := context.WithCancel(ctx)
		p.stops[b] = stop
		p.running.Go(func() { newPoller(p, b).run(polling) })
	}
}

// Stop ends all polling.
func (p *Pollers) Stop() {
	p.mu.Lock()
	p.stopped = true
	for _, stop := range p.stops {
		stop()
	}
	p.mu.Unlock()
	p.running.Wait()
}

// poller reads one bot's updates.
type poller struct {
	*Pollers
	bot    bot
	ledger *ledger.Ledger
	// These name the bot's values in the ledger's state.
	ownerKey, offsetKey string
}

func newPoller(p *Pollers, b bot) poller {
	id, _, _ := strings.Cut(b.token, ":") // the same after the token is replaced
	name := fmt.Sprintf("telegram %.8x", sha256.Sum256([]byte(b.baseURL+" "+id)))
	return poller{Pollers: p, bot: b, ledger: p.Services.Peek().Ledger, ownerKey: name + " owner", offsetKey: name + " offset"}
}

func (p poller) run(ctx context.Context) {
	defer p.resign()

	backoff := time.Second
	for ctx.Err() == nil {
		pause, err := p.poll(ctx)
		p.reportTrouble(ctx, err, backoff)
		if err == nil {
			backoff = time.Second
		} else {
			pause = backoff
			backoff = min(2*backoff, maxBackoff)
		}
		if refused, ok := errors.AsType[*apiError](err); ok {
			pause = max(pause, min(time.Duration(refused.Parameters.RetryAfter)*time.Second, time.Hour))
		}

		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// reportTrouble puts a failure into the report once it has lasted through several tries.
func (p poller) reportTrouble(ctx context.Context, err error, backoff time.Duration) {
	if err == nil || ctx.Err() != nil {
		return
	}
	set := p.Services.Peek()
	err = fmt.Errorf("presses and replies on Telegram are not being read: %w", err)
	set.Fault("telegram_error", err)
	if backoff >= maxBackoff/4 {
		set.Notice(journal.Ref{}, ledger.NoticeTelegram, p.ownerKey, err.Error())
	}
}

// poll makes one request, if this node is the bot's one reader, and returns how long to pause.
func (p poller) poll(ctx context.Context) (pause time.Duration, err error) {
	ours, err := p.claim()
	if err != nil || !ours {
		return standbyEvery, err
	}
	from, err := ledger.Read(p.ledger, p.offset)
	if err != nil {
		return 0, err
	}

	began := time.Now()
	updates, err := p.bot.updates(ctx, from)
	for _, u := range updates {
		if err == nil && u.ID >= from {
			err = p.handle(ctx, u)
		}
	}
	return minPoll - time.Since(began), err
}

// claim reports whether this process reads the bot. Telegram serves only one reader.
func (p poller) claim() (ours bool, err error) {
	var vacant bool
	look := func(r *ledger.Reader) bool {
		owner := r.State(p.ownerKey)
		vacant = owner == "" || owner != r.Self() && !r.Alive(owner)
		return owner == r.Self()
	}
	ours, err = ledger.Read(p.ledger, look)
	if err != nil || !vacant {
		return ours, err
	}

	err = p.ledger.Commit(func(tx *ledger.Tx) error {
		ours = look(&tx.Reader) || vacant
		if vacant {
			tx.SetState(p.ownerKey, tx.Self())
		}
		return nil
	})
	return ours, err
}

func (p poller) resign() {
	p.ledger.QueueBestEffort(func(tx *ledger.Tx) error {
		if tx.State(p.ownerKey) == tx.Self() {
			tx.SetState(p.ownerKey, "")
		}
		return nil
	})
}

// offset is the id of the first update that has not been handled.
func (p poller) offset(r *ledger.Reader) int64 {
	var next, since int64
	_, _ = fmt.Sscan(r.State(p.offsetKey), &next, &since) // none at first
	if r.Now.Sub(time.Unix(since, 0)) > offsetLasts {
		return 0
	}
	return next
}

var errHandled = errors.New("the update was handled already")

// markHandled commits with an update's decision, so that no crash or second reader repeats it.
func (p poller) markHandled(tx *ledger.Tx, u update) error {
	if p.offset(&tx.Reader) > u.ID {
		return errHandled
	}
	tx.SetState(p.offsetKey, fmt.Sprint(u.ID+1, tx.Now.Unix()))
	return nil
}
