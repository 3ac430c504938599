package main

import (
	"fmt"
	"os"
	"strings"
)

// tableChunk is how many rows a table holds before it prints them.
const tableChunk = 1000

// table prints rows in aligned columns under a header. A column named STATUS or STATE
// is coloured, and on a terminal the last is cut to fit. A long table is printed in
// chunks, so that it takes little memory; a later chunk may widen a column.
type table struct {
	app    *app
	header []string
	// hasIDs says that the first column holds ids. They are shortened in a table of
	// one chunk, where it can be seen that their starts differ.
	hasIDs bool

	widths  []int
	pending [][]string
	rows    int // added so far
}

func (a *app) newTable(header ...string) *table {
	return &table{app: a, header: header, widths: make([]int, len(header))}
}

// add takes one cell for each column.
func (t *table) add(cells ...string) {
	if len(t.pending) == tableChunk {
		t.printPending()
	}
	t.pending = append(t.pending, cells)
	t.rows++
}

// end prints what is left. A table with no rows prints nothing.
func (t *table) end() {
	if t.hasIDs && t.rows <= tableChunk {
		shortenIDs(t.pending)
	}
	if t.rows > 0 {
		t.printPending()
	}
}

func (t *table) printPending() {
	rows := t.pending
	t.pending = nil
	if isFirstChunk := len(rows) == t.rows; isFirstChunk {
		rows = append([][]string{t.header}, rows...)
	}

	for _, row := range rows {
		for i := range row {
			row[i] = flat(row[i])
			t.widths[i] = max(t.widths[i], columnsOf(row[i]))
		}
	}

	paint := painter()
	screen := screenWidth(os.Stdout)
	for _, row := range rows {
		fmt.Fprintln(t.app.out, t.line(row, paint, screen))
	}
}

// line lays out one row for a screen of so many columns, or for a file if that is 0.
func (t *table) line(row []string, paint func(string) string, screen int) string {
	const gap = 2
	const narrowestLast = 24

	var line strings.Builder
	used := 0
	for i, cell := range row {
		padding := t.widths[i] - columnsOf(cell) + gap
		if t.header[i] == "STATUS" || t.header[i] == "STATE" {
			cell = paint(cell)
		} else if i == len(t.header)-1 && screen > 0 {
			cell = clipped(cell, max(screen-used, narrowestLast))
		}

		line.WriteString(cell)
		line.WriteString(strings.Repeat(" ", padding))
		used += t.widths[i] + gap
	}
	return strings.TrimRight(line.String(), " ")
}

// shortenIDs cuts the ids in the rows' first column, as far as they still differ.
func shortenIDs(rows [][]string) {
	uses := map[string]int{}
	for _, row := range rows {
		uses[shortID(row[0])]++
	}
	for _, row := range rows {
		if uses[shortID(row[0])] == 1 {
			row[0] = shortID(row[0])
		}
	}
}
