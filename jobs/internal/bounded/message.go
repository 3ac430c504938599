package bounded

import (
	"bufio"
	"encoding/binary"
	"io"
	"strings"
)

const (
	bufferSize = 64 << 10
	maxParts   = 1 << 16
	partCost   = 16 // bytes that even an empty string takes
)

// The kinds of message.
const (
	kindReady   byte = iota // from a new child; a part says why it cannot work
	kindRequest             // the seconds of processor time, then the arguments
	kindReply
	kindEnd     // a part is the task's error
	kindLastEnd // the same, from a child that should take no other request
)

// message is what parent and child send each other. On the socket it is the kind,
// the number of parts, the length of each, and then their bytes.
type message struct {
	kind  byte
	parts []string
}

// size is about the memory that the message takes.
func (m message) size() int {
	size := 2 * partCost
	for _, part := range m.parts {
		size += partCost + len(part)
	}
	return size
}

func writeMessage(out *bufio.Writer, kind byte, parts []string) error {
	head := append(out.AvailableBuffer(), kind)
	head = binary.AppendUvarint(head, uint64(len(parts)))
	for _, part := range parts {
		head = binary.AppendUvarint(head, uint64(len(part)))
	}

	// A bufio.Writer repeats its first error, so the last write tells of all.
	_, err := out.Write(head)
	for _, part := range parts {
		_, err = out.WriteString(part)
	}
	return err
}

// readMessage refuses a message that is too large before it takes memory for it.
func readMessage(in *bufio.Reader) (message, error) {
	kind, err := in.ReadByte()
	if err != nil {
		return message{}, err
	}
	count, err := readNumber(in, maxParts)
	if err != nil {
		return message{}, err
	}

	lengths := make([]int, count)
	total := 0
	for i := range lengths {
		lengths[i], err = readNumber(in, MaxReply-total)
		if err != nil {
			return message{}, err
		}
		total += lengths[i]
	}

	body, err := readString(in, total)
	if err != nil {
		return message{}, err
	}
	parts := make([]string, count)
	for i, length := range lengths {
		parts[i] = body[:length]
		body = body[length:]
	}
	return message{kind, parts}, nil
}

func readNumber(in io.ByteReader, limit int) (int, error) {
	n, err := binary.ReadUvarint(in)
	if err == nil && n > uint64(limit) {
		return 0, ErrReply
	}
	return int(n), err
}

func readString(in *bufio.Reader, length int) (string, error) {
	var text strings.Builder
	text.Grow(length)
	for text.Len() < length {
		chunk, err := in.Peek(min(length-text.Len(), in.Size()))
		if err != nil {
			return "", err
		}
		text.Write(chunk)
		_, _ = in.Discard(len(chunk)) // it is buffered
	}
	return text.String(), nil
}
