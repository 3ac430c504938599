package web

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/nightjar-cron/nightjar/scheduler"
)

const (
	maxStreams = 32
	keepAlive  = 15 * time.Second // well under what proxies allow an idle response
	streamLife = time.Hour        // after which its caller has to show that it may still listen
)

// events streams what any node records from now on, as server-sent events.
func (c *call) events() error {
	q, err := c.eventQuery()
	if err != nil {
		return err
	}
	select {
	case c.streams <- struct{}{}:
		defer func() { <-c.streams }()
	default:
		return refuse(http.StatusTooManyRequests, "%d event streams are open already; close one", maxStreams)
	}

	ctx, cancel := context.WithTimeout(c.r.Context(), streamLife)
	defer cancel()
	stream := eventStream{w: c.w}
	err = c.s.Watch(ctx, q, func(news scheduler.News) error {
		news, err := c.visiblePart(news)
		if err != nil {
			return err
		}
		return stream.write(eventsOf(news, q.Run != ""))
	})

	if stream.lastWrite.IsZero() {
		return err
	}
	return nil // the caller has left, or will connect again and hear what is wrong
}

func (c *call) eventQuery() (scheduler.StepQuery, error) {
	oneRun := c.query.Get("run") != ""
	if oneRun && c.caller.role != operator {
		return scheduler.StepQuery{}, errOperatorOnly("a transcript")
	}
	if id := c.r.Header.Get("Last-Event-ID"); id != "" && oneRun {
		c.query.Set("after", id)
	}

	q := scheduler.StepQuery{Run: c.runID(), Item: c.query.Get("item"), After: c.seq()}
	if c.paramErr == nil && !oneRun && (q.Item != "" || q.After != 0) {
		return q, refuse(http.StatusBadRequest, "item and after pick from one run's steps; add run")
	}
	return q, c.paramErr
}

// visiblePart leaves a reviewer only the counts of their own jobs' drafts.
func (c *call) visiblePart(news scheduler.News) (scheduler.News, error) {
	if c.caller.role == operator {
		return news, nil
	}
	if news.Outbox == nil {
		return scheduler.News{}, nil
	}
	counts, err := c.s.Outbox().Counts(c.caller.jobs)
	return scheduler.News{Outbox: counts}, err
}

// eventStream is the response of a stream. Its headers wait for the first write, so
// that an error before it can still be answered as one.
type eventStream struct {
	w         http.ResponseWriter
	lastWrite time.Time
}

// write sends events. With none, it sends a comment now and then.
func (s *eventStream) write(events []byte) error {
	switch {
	case s.lastWrite.IsZero():
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.Header().Set("X-Accel-Buffering", "no") // for nginx
		events = append([]byte("retry: 2000\n\n"), events...)
	case len(events) > 0:
	case time.Since(s.lastWrite) < keepAlive:
		return nil
	default:
		events = []byte(":\n\n")
	}

	s.lastWrite = time.Now()
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(s.lastWrite.Add(requestTimeout)) // a closed connection fails the Flush too
	_, _ = s.w.Write(events)
	return control.Flush()
}

func eventsOf(news scheduler.News, oneRun bool) []byte {
	var text bytes.Buffer
	add := func(name string, value any) {
		if data, err := json.Marshal(value); err == nil {
			fmt.Fprintf(&text, "event: %s\ndata: %s\n\n", name, data)
		}
	}

	for _, step := range news.Steps {
		if oneRun {
			fmt.Fprintf(&text, "id: %d\n", step.Seq)
			add("step", step)
		} else {
			add("finding", findingOf(step))
		}
	}

	for _, run := range news.Runs {
		add("run", run)
	}
	if news.Outbox != nil {
		add("outbox", news.Outbox)
	}
	return text.Bytes()
}
