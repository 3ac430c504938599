package keeper

import (
	"errors"
	"io"
	"time"
)

// Request asks a keeper to run one command.
type Request struct {
	Path, Dir   string
	Argv, Env   []string
	Stdin       []byte
	Timeout     time.Duration
	MaxOutput   int
	MergeStderr bool

	// Attached means that three descriptors come along as the command's
	// standard streams, and that an empty Reply confirms its start.
	Attached bool

	// Filter, unless nil, is a seccomp program that confines the command,
	// together with the Landlock ruleset whose descriptor comes along.
	Filter   []byte
	Writable []string // real paths under which modes, owners and times may change
}

// Reply says how a command ended, or why it did not start.
type Reply struct {
	Errno               int  // why it did not start
	Unconfinable        bool // Errno came from setting up the sandbox
	ExitCode            int
	Stdout, Stderr      []byte
	TimedOut, Truncated bool
	Last                bool // the keeper takes no more requests
}

// Stand-ins in a Filter's constants, for ids that only the keeper knows.
const (
	KeeperID = 0x7fff_fff1 // its process and group
	ThreadID = 0x7fff_fff2 // the thread that spawns the command
)

var errFrame = errors.New("broken message between a keeper and its owner")

// fields lists what is sent, for encoding and decoding alike. The usual encodings
// import os, which this package must not.
func (r *Request) fields() []any {
	return []any{&r.Path, &r.Dir, &r.Argv, &r.Env, &r.Stdin, (*int64)(&r.Timeout), &r.MaxOutput,
		&r.MergeStderr, &r.Attached, &r.Filter, &r.Writable}
}

func (r *Reply) fields() []any {
	return []any{&r.Errno, &r.Unconfinable, &r.ExitCode, &r.Stdout, &r.Stderr, &r.TimedOut, &r.Truncated, &r.Last}
}

// Encode gives the request as one frame.
func (r *Request) Encode() []byte { return encode(r.fields()) }

func (r *Reply) encode() []byte { return encode(r.fields()) }

func decodeRequest(body []byte) (*Request, error) {
	r := new(Request)
	return r, decode(body, r.fields())
}

// ReadReply reads one frame from a keeper.
func ReadReply(from io.Reader) (*Reply, error) {
	var size [4]byte
	if _, err := io.ReadFull(from, size[:]); err != nil {
		return nil, err
	}
	body := make([]byte, littleEndian(size[:]))
	if _, err := io.ReadFull(from, body); err != nil {
		return nil, err
	}
	r := new(Reply)
	return r, decode(body, r.fields())
}

// encode writes a frame: four bytes of length, and then the fields. A number takes
// eight bytes, and a text or a list follows its length.
func encode(fields []any) []byte {
	b := make([]byte, 4, 1024)
	for _, field := range fields {
		switch v := field.(type) {
		case *bool:
			var n int64
			if *v {
				n = 1
			}
			b = appendNumber(b, n)
		case *int:
			b = appendNumber(b, int64(*v))
		case *int64:
			b = appendNumber(b, *v)
		case *string:
			b = appendText(b, *v)
		case *[]byte:
			b = appendText(b, *v)
		case *[]string:
			b = appendNumber(b, int64(len(*v)))
			for _, s := range *v {
				b = appendText(b, s)
			}
		}
	}

	copy(b[:4], appendNumber(nil, int64(len(b)-4)))
	return b
}

func appendNumber(b []byte, n int64) []byte {
	for i := range 8 {
		b = append(b, byte(n>>(8*i)))
	}
	return b
}

func littleEndian(b []byte) (n int64) {
	for i, digit := range b {
		n |= int64(digit) << (8 * i)
	}
	return n
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(appendNumber(b, int64(len(text))), text...)
}

func decode(b []byte, fields []any) (err error) {
	number := func() int64 {
		if len(b) < 8 {
			err = errFrame
			return 0
		}
		n := littleEndian(b[:8])
		b = b[8:]
		return n
	}
	text := func() (s []byte) {
		if n := number(); n < 0 || n > int64(len(b)) {
			err = errFrame
		} else if n > 0 {
			s = b[:n:n]
			b = b[n:]
		}
		return s
	}

	for _, field := range fields {
		switch v := field.(type) {
		case *bool:
			*v = number() != 0
		case *int:
			*v = int(number())
		case *int64:
			*v = number()
		case *string:
			*v = string(text())
		case *[]byte:
			*v = text()
		case *[]string:
			for n := number(); n > 0 && err == nil; n-- {
				*v = append(*v, string(text()))
			}
		}
	}
	return err
}
