package main

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
)

func TestPagingYieldsEachRecordOnce(t *testing.T) {
	for _, test := range []struct{ stored, limit, want int }{
		{0, 0, 0},
		{pageSize, 0, pageSize},
		{2*pageSize + 1, 0, 2*pageSize + 1},
		{3 * pageSize, pageSize, pageSize},
		{3 * pageSize, pageSize + 1, pageSize + 1},
		{5, 20, 5},
	} {
		fetch := func(last, n int) (page []int, _ error) {
			if n < 1 || n > pageSize {
				t.Fatalf("%+v: asked for %d records at once", test, n)
			}
			for next := last + 1; next <= test.stored && len(page) < n; next++ {
				page = append(page, next)
			}
			return page, nil
		}

		count := 0
		for record, err := range paged(test.limit, pageSize, fetch) {
			if err != nil {
				t.Fatal(err)
			}
			count++
			if record != count {
				t.Fatalf("%+v: record %d came in place %d", test, record, count)
			}
		}
		if count != test.want {
			t.Errorf("%+v: got %d records", test, count)
		}
	}
}

func TestALongTableIsPrintedOnTheWay(t *testing.T) {
	var out strings.Builder
	a := &app{out: bufio.NewWriter(&out)}
	long := a.newTable("RUN", "NOTE")
	long.hasIDs = true
	for i := range 2*tableChunk + 1 {
		long.add(fmt.Sprintf("%08d-whole", i), "note")
	}
	if out.Len() == 0 {
		t.Error("nothing was printed before the end")
	}

	long.end()
	a.close()
	if got := strings.Count(out.String(), "RUN"); got != 1 {
		t.Errorf("%d headers", got)
	}
	if got := strings.Count(out.String(), "-whole  note\n"); got != 2*tableChunk+1 {
		t.Errorf("%d rows with a whole id", got)
	}
}
