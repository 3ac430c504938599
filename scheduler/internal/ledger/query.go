package ledger

import (
	"database/sql"
	"slices"
	"strings"
	"time"
)

// Reader runs queries. After the first fault its methods do nothing and return
// zero values, and the Read or Commit that made it reports the fault.
type Reader struct {
	Now time.Time // when the read or the transaction began

	l  view
	db interface {
		Query(string, ...any) (*sql.Rows, error)
		Exec(string, ...any) (sql.Result, error)
	}
	err error
}

// Read returns what get finds in the committed ledger. It never writes.
func Read[T any](l *Ledger, get func(*Reader) T) (T, error) {
	r := &Reader{Now: l.cfg.Clock.Now(), l: l.view(), db: l.reads}
	value := get(r)
	return value, l.backend.explain(r.err)
}

// each calls row with a scanner for every row, until it returns false.
func (r *Reader) each(query string, args []any, row func(scan func(...any)) bool) {
	if r.err != nil {
		return
	}
	query, args = r.l.backend.bind(query, args)
	rows, err := r.db.Query(query, args...)
	if err != nil {
		r.err = err
		return
	}
	defer rows.Close()
	scan := func(into ...any) { r.err = rows.Scan(into...) }
	for r.err == nil && rows.Next() && row(scan) {
	}
	if r.err == nil {
		r.err = rows.Close()
	}
	if r.err == nil {
		r.err = rows.Err()
	}
}

// one scans the first row, and reports whether there was one.
func (r *Reader) one(query string, args []any, into ...any) (found bool) {
	r.each(query, args, func(scan func(...any)) bool {
		scan(into...)
		found = true
		return false
	})
	return found && r.err == nil
}

func (r *Reader) count(query string, args ...any) (n int) {
	r.one(query, args, &n)
	return n
}

func (r *Reader) exists(query string, args ...any) bool {
	return r.one(query+" LIMIT 1", args, new(any))
}

func list[T any](r *Reader, read func(scan func(...any)) T, query string, args ...any) (all []T) {
	r.each(query, args, func(scan func(...any)) bool {
		if len(all) == cap(all) {
			all = slices.Grow(all, len(all)) // append grows a long list by only a quarter, and so copies it often
		}
		all = append(all, read(scan))
		return true
	})
	return all
}

func first[T any](all []T) (value T, found bool) {
	if len(all) > 0 {
		return all[0], true
	}
	return value, false
}

func scanText(scan func(...any)) (text string) {
	scan(&text)
	return text
}

// filter builds a WHERE clause from the conditions that apply.
type filter struct {
	conditions []string
	args       []any
}

func (f *filter) when(applies bool, condition string, args ...any) {
	if applies {
		f.conditions = append(f.conditions, condition)
		f.args = append(f.args, args...)
	}
}

// prefix matches the ids that start with text; ids are hex, so "g" follows them all.
func (f *filter) prefix(text string) {
	f.when(text != "", "id >= ? AND id < ?", text, text+"g")
}

func oneOf[T ~string](f *filter, column string, values []T) {
	args := make([]any, len(values))
	for i, value := range values {
		args[i] = string(value)
	}
	f.when(len(args) > 0, column+" IN (?"+strings.Repeat(", ?", max(len(args)-1, 0))+")", args...)
}

// sql ends a query with the conditions, an order and a limit (0 for none).
func (f *filter) sql(order string, limit int) string {
	text := ""
	if len(f.conditions) > 0 {
		text = " WHERE " + strings.Join(f.conditions, " AND ")
	}
	text += " ORDER BY " + order
	if limit > 0 {
		text += " LIMIT ?"
		f.args = append(f.args, limit)
	}
	return text
}

// plain turns Go's values into the ones that the schema stores.
func plain(args []any) []any {
	for i, arg := range args {
		switch arg := arg.(type) {
		case time.Time:
			args[i] = micros(arg)
		case *time.Time:
			args[i] = int64(0)
			if arg != nil {
				args[i] = micros(*arg)
			}
		case bool:
			args[i] = int64(0)
			if arg {
				args[i] = int64(1)
			}
		}
	}
	return args
}
