package table

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

func rowsOf(values ...any) Rows {
	return func(yield func(map[string]any, error) bool) {
		for i, value := range values {
			err, _ := value.(error)
			if !yield(map[string]any{"n": json.Number(strconv.Itoa(i)), "value": value}, err) {
				return
			}
		}
	}
}

// config remembers its digests, as the ledger does.
func config(t testing.TB, path string) *Config {
	cfg := &Config{Workdir: t.TempDir(), Path: path, Columns: []string{"value", "n"}}
	cfg.Record = func(digest string) error {
		cfg.Known = append(cfg.Known, digest)
		return nil
	}
	return cfg
}

func mustWrite(t testing.TB, cfg *Config, values ...any) (Result, string) {
	t.Helper()
	result, err := Write(*cfg, rowsOf(values...))
	if err != nil {
		t.Fatal(err)
	}
	return result, content(t, cfg, result.Path)
}

func content(t testing.TB, cfg *Config, path string) string {
	t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(cfg.Workdir, path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestCSVCells(t *testing.T) {
	for _, c := range []struct {
		value any
		want  string
	}{
		{"Zoë", "Zoë"}, {nil, ""}, {true, "true"}, {"a \"b\",\nc", "\"a \"\"b\"\",\nc\""},
		{"=1+1", "'=1+1"}, {" =A1", "' =A1"}, {"@SUM(A1)", "'@SUM(A1)"}, {"-2+3", "'-2+3"}, {"+A1", "'+A1"}, {"\tx", "\"'\tx\""},
		{"+49 30 1234", "+49 30 1234"}, {"+1 (555) 010-0100 x2", "+1 (555) 010-0100 x2"}, {"-5.5", "-5.5"}, {json.Number("-1e-7"), "-1e-7"},
		{json.Number("12345678901234567890"), "12345678901234567890"},
		{[]any{"=a", json.Number("2")}, `"'=a; 2"`},
		{[]any{map[string]any{"b": []any{"x", "y"}, "a": "1"}, map[string]any{"a": "2"}}, "\"a: 1; b: (x; y)\na: 2\""},
	} {
		_, got := mustWrite(t, config(t, "out/T.CSV"), c.value)
		if want := "\uFEFFvalue,n\r\n" + c.want + ",0\r\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestJSONLKeepsOrderAndTypes(t *testing.T) {
	_, got := mustWrite(t, config(t, "t.jsonl"), "=<a>", []any{true, nil})
	if want := `{"value":"=<a>","n":0}` + "\n" + `{"value":[true,null],"n":1}` + "\n"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestWorkbookCells(t *testing.T) {
	result, data := mustWrite(t, config(t, "t.xlsx"), "=1+1", " <Zoë> &\n\x01_x0041_", json.Number("12345678901234567890"), true,
		json.Number("1.5"), strings.Repeat("😀", maxCell))
	book, err := excelize.OpenReader(strings.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	defer book.Close()
	columns, err := book.GetCols("Results")
	want := []string{"value", "=1+1", " <Zoë> &\n\uFFFD_x0041_", "12345678901234567890", "TRUE", "1.5", strings.Repeat("😀", maxCell/2) + "…"}
	if err != nil || !slices.Equal(columns[0], want) || result.Cut != 1 || result.Rows != 6 {
		t.Errorf("got %.40q, %+v, %v", columns, result, err)
	}
	for ref, text := range map[string]bool{"A2": true, "A4": true, "A6": false} {
		if kind, _ := book.GetCellType("Results", ref); (kind == excelize.CellTypeInlineString) != text {
			t.Errorf("%s has type %d", ref, kind)
		}
	}
}

func TestTheSameRowsGiveTheSameWorkbook(t *testing.T) {
	_, first := mustWrite(t, config(t, "t.xlsx"), "a", "=b")
	_, second := mustWrite(t, config(t, "t.xlsx"), "a", "=b")
	if first != second {
		t.Error("the two workbooks differ")
	}
}

func TestAPersonsChangeIsKept(t *testing.T) {
	cfg := config(t, "leads.csv")
	mustWrite(t, cfg, "a")
	if result, got := mustWrite(t, cfg, "b"); result.Diverted || !strings.Contains(got, "b,0") {
		t.Fatalf("our own file was not replaced: %+v", result)
	}
	path := filepath.Join(cfg.Workdir, cfg.Path)
	if err := os.WriteFile(path, []byte("edited"), 0o600); err != nil {
		t.Fatal(err)
	}
	result, got := mustWrite(t, cfg, "c")
	if !result.Diverted || result.Path != "leads.new.csv" || !strings.Contains(got, "c,0") || content(t, cfg, cfg.Path) != "edited" {
		t.Fatalf("got %+v, %q", result, got)
	}
	if err := os.Rename(filepath.Join(cfg.Workdir, result.Path), path); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(path, 0o600); err != nil {
		t.Fatal(err)
	}
	result, _ = mustWrite(t, cfg, "d")
	if info, _ := os.Stat(path); result.Diverted || info.Mode().Perm() != 0o600 {
		t.Errorf("the new file, once moved into place, is ours and keeps its mode: %+v, %v", result, info.Mode())
	}
}

func TestAChangeToTheFileBesideIsKeptToo(t *testing.T) {
	cfg := config(t, "leads.csv")
	edited := []string{"leads.csv", "leads.new.csv"}
	for _, name := range edited {
		mustWrite(t, cfg, "before "+name)
		if err := os.WriteFile(filepath.Join(cfg.Workdir, name), []byte("edited"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if Holds(cfg.Workdir, cfg.Path, cfg.Known[1]) {
		t.Error("the edited write is said to stand")
	}

	for _, value := range []string{"c", "d"} {
		result, got := mustWrite(t, cfg, value)
		if result.Path != "leads.new2.csv" || !strings.Contains(got, value+",0") {
			t.Errorf("%s holds %q", result.Path, got)
		}
	}
	for _, name := range edited {
		if content(t, cfg, name) != "edited" {
			t.Errorf("%s was overwritten", name)
		}
	}

	state, err := Inspect(cfg.Workdir, cfg.Path, cfg.Known)
	if err != nil || !slices.Equal(state.Edited, edited) {
		t.Errorf("the edited files are %q, %v", state.Edited, err)
	}
	if state.Digest != cfg.Known[len(cfg.Known)-1] {
		t.Errorf("%s is not the last write", state.Path)
	}
}

func TestInspectMakesNoFolder(t *testing.T) {
	cfg := config(t, "out/leads.csv")
	state, err := Inspect(cfg.Workdir, cfg.Path, nil)
	if err != nil || state.Path != cfg.Path {
		t.Errorf("got %+v, %v", state, err)
	}
	if made, _ := os.ReadDir(cfg.Workdir); len(made) > 0 {
		t.Errorf("it made %v", made)
	}
}

func TestWhichFilesATableOwns(t *testing.T) {
	for other, want := range map[string]bool{"a.csv": true, "a.new.csv": true, "a.new12.csv": true, "a.news.csv": false, "b.csv": false} {
		if Owns("a.csv", other) != want {
			t.Errorf("%s: want %v", other, want)
		}
	}
}

func TestAFailureLeavesTheOldTable(t *testing.T) {
	broken := errors.New("the ledger is gone")
	for _, name := range []string{"t.csv", "t.jsonl", "t.xlsx"} {
		cfg := config(t, name)
		_, old := mustWrite(t, cfg, "a")
		_, rowErr := Write(*cfg, rowsOf("b", broken))
		cfg.Record = func(string) error { return broken }
		_, recordErr := Write(*cfg, rowsOf("b"))
		left, _ := os.ReadDir(cfg.Workdir)
		if !errors.Is(rowErr, broken) || !errors.Is(recordErr, broken) || len(left) != 1 || content(t, cfg, name) != old {
			t.Errorf("%s: %v, %v, %v", name, rowErr, recordErr, left)
		}
	}
}

func TestOnlyTheOperatorLeadsOutside(t *testing.T) {
	outside := t.TempDir()
	cfg := config(t, "link/t.csv")
	if err := os.Symlink(outside, filepath.Join(cfg.Workdir, "link")); err != nil {
		t.Fatal(err)
	}
	_, err := Write(*cfg, rowsOf("a"))
	if left, _ := os.ReadDir(outside); err == nil || len(left) > 0 {
		t.Errorf("followed a link: %v, %v", err, left)
	}
	for _, cfg.Path = range []string{filepath.Join(outside, "new", "t.csv"), "../beside.csv"} {
		if _, got := mustWrite(t, cfg, "a"); !strings.Contains(got, "a,0") {
			t.Errorf("%s: %q", cfg.Path, got)
		}
	}
}

func BenchmarkWrite100000Rows(b *testing.B) {
	values := slices.Repeat([]any{"Wants a demo, next week"}, 100_000)
	for _, name := range []string{"t.csv", "t.jsonl", "t.xlsx"} {
		b.Run(name, func(b *testing.B) {
			cfg := config(b, name)
			for b.Loop() {
				mustWrite(b, cfg, values...)
			}
		})
	}
}
