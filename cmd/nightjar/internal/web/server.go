// Package web serves the dashboard, the HTTP API and the metrics. It reads and
// steers through package scheduler alone, so any node shows the whole cluster.
package web

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/nightjar-cron/nightjar/scheduler"
)

const (
	maxConnections = 256 // so that callers cannot use up the files that runs need
	requestTimeout = 30 * time.Second
)

// Config says where to serve, and to whom.
type Config struct {
	Listen      string
	Token       string
	IntakeToken string // can only add items; empty for none
	Reviewers   []Reviewer
}

// Reviewer is a person whose token is good for the drafts and items of some jobs.
type Reviewer struct {
	Name  string
	Token string
	Jobs  []string // never empty
}

// Server is an open port.
type Server struct {
	listener net.Listener
	http     *http.Server
	stop     context.CancelFunc
	s        *scheduler.Scheduler
}

// Listen opens the port. Callers wait until Start.
func Listen(s *scheduler.Scheduler, cfg Config) (*Server, error) {
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("server.listen: %w; stop the daemon or program that has the port, or choose another address", err)
	}

	ctx, stop := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:           newHandler(s, cfg),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      2 * requestTimeout,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          log.New(eventLog{s}, "", 0),
	}
	return &Server{listener: listener, http: server, stop: stop, s: s}, nil
}

// Addr is the address that was bound.
func (w *Server) Addr() string { return w.listener.Addr().String() }

// Start answers requests until Close.
func (w *Server) Start() {
	go func() {
		if err := w.http.Serve(netutil.LimitListener(w.listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
			w.s.Log("error", "server_error", fmt.Sprintf("the dashboard has stopped: %v; restart the daemon", err))
		}
	}()
}

// Close ends the event streams, and gives other requests a moment to finish.
func (w *Server) Close() {
	w.stop()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// Nothing can be done about a socket that will not close.
	_ = w.http.Shutdown(ctx)
	_ = w.http.Close()
	_ = w.listener.Close()
}

type eventLog struct{ s *scheduler.Scheduler }

func (l eventLog) Write(line []byte) (int, error) {
	l.s.Log("error", "server_error", strings.TrimSpace(string(line)))
	return len(line), nil
}
