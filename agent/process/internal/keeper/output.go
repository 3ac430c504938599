package keeper

import (
	"slices"
	"strconv"
)

// capped keeps the start and the end of a stream, limit bytes in all.
type capped struct {
	limit      int
	head, tail []byte
	total      int64
}

func (c *capped) write(p []byte) {
	c.total += int64(len(p))

	n := min(len(p), c.limit/2-len(c.head))
	c.head = append(c.head, p[:n]...)
	c.tail = append(c.tail, p[n:]...)

	// The tail is trimmed only when it has doubled, so that few bytes are copied.
	if keep := c.limit - c.limit/2; len(c.tail) > 2*keep {
		c.tail = append(c.tail[:0], c.tail[len(c.tail)-keep:]...)
	}
}

func (c *capped) truncated() bool { return c.total > int64(c.limit) }

// bytes marks the gap, if there is one and the limit leaves room to say so.
func (c *capped) bytes() []byte {
	if !c.truncated() {
		return append(c.head, c.tail...)
	}

	head := c.head
	mark := []byte("\n[... cut: " + strconv.FormatInt(c.total, 10) + " bytes in all ...]\n")
	if len(head) >= 2*len(mark) {
		head = append(head[:len(head)-len(mark)], mark...)
	}
	return slices.Concat(head, c.tail[len(c.tail)-(c.limit-len(head)):])
}
