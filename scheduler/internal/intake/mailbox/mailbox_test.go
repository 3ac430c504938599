package mailbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
)

// Sound servers are tested end to end, with Dovecot. These are not sound.

func serve(t *testing.T, talk func(net.Conn)) Config {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })

	go func() {
		conn, err := listener.Accept()
		if err == nil {
			defer conn.Close()
			talk(conn)
		}
	}()
	return Config{Address: listener.Addr().String(), Username: "ana", Password: "synthetic", Folder: "INBOX"}
}

func TestASilentServerIsLeftWhenTheRunEnds(t *testing.T) {
	ended := errors.New("the run has ended")
	ctx, cancel := context.WithCancelCause(t.Context())
	cfg := serve(t, func(conn net.Conn) {
		fmt.Fprint(conn, "* OK [CAPABILITY IMAP4rev1] ready\r\n")
		_, _ = conn.Read(make([]byte, 100)) // the sign-in, which gets no answer
		cancel(ended)
		<-t.Context().Done()
	})

	if _, err := Open(ctx, cfg); !errors.Is(err, ended) {
		t.Errorf("got %v", err)
	}
}

func TestAnEndlessAnswerIsRefused(t *testing.T) {
	cfg := serve(t, func(conn net.Conn) {
		fmt.Fprint(conn, "* OK [CAPABILITY IMAP4rev1] ready\r\n")
		_, _ = conn.Read(make([]byte, 100))

		chatter := []byte("* OK " + strings.Repeat("x", 1000) + "\r\n")
		for err := error(nil); err == nil; {
			_, err = conn.Write(chatter)
		}
	})

	if _, err := Open(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "larger than the limit") {
		t.Errorf("got %v", err)
	}
}
