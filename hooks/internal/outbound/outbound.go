// Package outbound POSTs events to one webhook, from a bounded queue, signed and
// headed as Hermes Agent does.
package outbound

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nightjar-cron/nightjar/logs/signature"
)

const (
	queueLength = 256
	queueBytes  = 32 << 20 // payloads carry whole conversations
	retryAfter  = time.Second

	// Once Close has waited for hurryAfter, the rest is sent side by side, and may arrive out of order.
	hurryAfter   = 2 * time.Second
	hurryWorkers = 16
)

// Config describes one webhook.
type Config struct {
	URL, Secret string
	Timeout     time.Duration       // one attempt
	Redact      func(string) string // may be nil
	Failed      func(m Message, why string)
}

// Message is one event.
type Message struct {
	Event, Job, Run string
	Payload         []byte // a JSON object
	at              time.Time
}

// Sender delivers messages in order. Its goroutine starts with the first.
type Sender struct {
	cfg     Config
	client  *http.Client
	ctx     context.Context
	abort   context.CancelFunc
	workers sync.WaitGroup
	bytes   atomic.Int64 // in the queue
	lost    atomic.Int64 // dropped, and not yet reported

	mu     sync.Mutex
	queue  chan Message
	closed bool
}

// New connects to nothing.
func New(cfg Config) *Sender {
	s := &Sender{cfg: cfg, client: &http.Client{
		Timeout:       cfg.Timeout,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 30 * time.Second},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	s.ctx, s.abort = context.WithCancel(context.Background())
	return s
}

// Send never waits: when the queue is full, m is dropped and counted.
func (s *Sender) Send(m Message) {
	s.mu.Lock()
	defer s.mu.Unlock()

	if s.closed {
		return
	}
	if s.queue == nil {
		s.queue = make(chan Message, queueLength)
		s.workers.Go(s.work)
	}

	if len(s.queue) == queueLength || s.bytes.Load() > queueBytes {
		s.lost.Add(1)
		return
	}

	m.at = time.Now()
	s.bytes.Add(int64(len(m.Payload)))
	s.queue <- m
}

// Close delivers what is queued until ctx ends, and reports the rest as lost.
func (s *Sender) Close(ctx context.Context) {
	defer s.abort()
	s.mu.Lock()
	idle := s.queue == nil || s.closed
	s.closed = true
	s.mu.Unlock()
	if idle {
		return
	}

	close(s.queue)
	defer context.AfterFunc(ctx, s.abort)()

	done := make(chan struct{})
	go func() {
		s.workers.Wait()
		close(done)
	}()

	select {
	case <-done:
	case <-time.After(hurryAfter):
		var more sync.WaitGroup
		for range hurryWorkers {
			more.Go(s.work)
		}
		more.Wait()
		<-done
	}

	s.client.CloseIdleConnections()
	if n := s.lost.Swap(0); n > 0 {
		s.cfg.Failed(Message{}, fmt.Sprintf("%d events were not delivered before exit; check the receiver", n))
	}
}

func (s *Sender) work() {
	for m := range s.queue {
		s.bytes.Add(-int64(len(m.Payload)))
		err := s.deliver(m)
		if s.ctx.Err() != nil {
			if err != nil {
				s.lost.Add(1)
			}
			continue
		}

		if err != nil {
			s.cfg.Failed(m, "not delivered: "+err.Error())
		}
		if n := s.lost.Swap(0); n > 0 {
			s.cfg.Failed(Message{}, fmt.Sprintf("%d events were dropped because the queue was full; check the receiver, or send fewer events", n))
		}
	}
}

func (s *Sender) deliver(m Message) error {
	var raw [16]byte
	_, _ = rand.Read(raw[:]) // never fails
	id := hex.EncodeToString(raw[:])
	body, err := s.body(m, id)
	if err != nil {
		return err
	}

	again, err := s.post(m.Event, id, body)
	if again {
		select {
		case <-time.After(retryAfter):
			_, err = s.post(m.Event, id, body)
		case <-s.ctx.Done():
		}
	}
	return err
}

func (s *Sender) body(m Message, id string) ([]byte, error) {
	var payload map[string]any
	dec := json.NewDecoder(bytes.NewReader(m.Payload))
	dec.UseNumber()
	if err := dec.Decode(&payload); err != nil {
		return nil, err
	}
	if s.cfg.Redact != nil {
		redact(payload, s.cfg.Redact)
	}

	payload["delivery_id"] = id
	payload["timestamp"] = m.at.UTC().Format("2006-01-02T15:04:05.000000Z")
	return json.Marshal(payload)
}

// redact works on decoded strings: in JSON text, escapes would hide a secret.
func redact(value any, mask func(string) string) any {
	switch v := value.(type) {
	case string:
		return mask(v)
	case []any:
		for i := range v {
			v[i] = redact(v[i], mask)
		}
	case map[string]any:
		for key := range v {
			v[key] = redact(v[key], mask)
		}
	}
	return value
}

// post reports whether another attempt could succeed.
func (s *Sender) post(event, id string, body []byte) (again bool, err error) {
	req, err := http.NewRequestWithContext(s.ctx, http.MethodPost, s.cfg.URL, bytes.NewReader(body))
	if err != nil {
		return false, errors.New("the url is not valid")
	}

	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "Hermes-Agent-Outbound-Webhook")
	req.Header.Set("X-Hermes-Event", event)
	req.Header.Set("X-Hermes-Delivery", id)
	if s.cfg.Secret != "" {
		req.Header.Set("X-Hermes-Signature-256", signature.Sign(s.cfg.Secret, body))
	}

	resp, err := s.client.Do(req)
	if err != nil {
		if u, ok := errors.AsType[*url.Error](err); ok {
			err = u.Err // the URL may hold a token
		}
		return true, err
	}
	defer resp.Body.Close()

	_, _ = io.Copy(io.Discard, io.LimitReader(resp.Body, 64<<10)) // only so that the connection is reused
	if resp.StatusCode >= 300 {
		return resp.StatusCode >= 500, fmt.Errorf("the receiver answered HTTP %d", resp.StatusCode)
	}
	return false, nil
}
