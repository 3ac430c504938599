package input

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
)

// fontBomb is small, but an HTML parser opens every font again in each paragraph.
func fontBomb() string {
	var page strings.Builder
	page.WriteString("<html><body><p>")
	for i := range 400 {
		fmt.Fprintf(&page, "<font size=%d>", i)
	}
	return page.String() + strings.Repeat("<p>x", 20_000)
}

func feedOf(entries ...string) string {
	return "<rss><channel><item>" + strings.Join(entries, "</item><item>") + "</item></channel></rss>"
}

func TestACostlyFileIsRefusedByName(t *testing.T) {
	for name, content := range map[string]string{
		"a.eml":  "From: a@example.com\nContent-Type: text/html\n\n" + fontBomb(),
		"a.rss":  feedOf("<title>a</title>", "<description><![CDATA["+fontBomb()+"]]></description>"),
		"a.html": fontBomb(),
	} {
		t.Run(name, func(t *testing.T) {
			items, _, err := read(t, name, content)
			if !errors.Is(err, ErrTooCostly) || !strings.HasPrefix(err.Error(), name+": ") {
				t.Errorf("got %v", err)
			}
			if len(items) > 0 {
				t.Errorf("it yielded %d items", len(items))
			}
			wantItems(t, []sampleFile{{"next.csv", "name\nAna\n", "name=Ana"}})
		})
	}
}

func TestACostlyPageIsRefused(t *testing.T) {
	_, err := ReadPage(t.Context(), "text/html", []byte(fontBomb()), 1000)
	if !errors.Is(err, ErrTooCostly) {
		t.Errorf("got %v", err)
	}
}

func TestASmallFileCannotYieldWithoutEnd(t *testing.T) {
	file := saved(t, "a.csv", strings.Repeat("n", 100_000)+",email\n"+strings.Repeat("a,a@example.com\n", 5000))
	_, err := Read(file, func(Item) error { return nil })
	if !errors.Is(err, ErrTooCostly) {
		t.Errorf("got %v", err)
	}
}

func TestAStrayCellFarToTheRightAddsOneField(t *testing.T) {
	items, _, err := read(t, "a.xlsx", workbookWith(t, func(book *excelize.File) error {
		err := book.SetSheetRow("Sheet1", "A1", &[]any{"name", "email"})
		for row := 2; row <= 1001; row++ {
			err = errors.Join(err, book.SetSheetRow("Sheet1", fmt.Sprint("A", row), &[]any{"Ana", "ana@example.com"}))
		}
		return errors.Join(err, book.SetCellValue("Sheet1", "XFD1001", "stray"))
	}))
	if err != nil || len(items) != 1000 {
		t.Fatalf("got %d items, %v", len(items), err)
	}

	if want := []string{"name", "email", "column_16384"}; !slices.Equal(items[0].Names, want) {
		t.Errorf("the first row has %d fields, want %q", len(items[0].Names), want)
	}
	if got := items[999].Fields["column_16384"]; got != "stray" {
		t.Errorf("the stray cell is %q", got)
	}
}

func TestAVeryWideRowLosesItsEmptyFields(t *testing.T) {
	var header strings.Builder
	for i := range manyFields {
		fmt.Fprintf(&header, ",note %d", i)
	}
	items, _, err := read(t, "a.csv", "name,email"+header.String()+"\nAna,ana@example.com\n")
	if err != nil || len(items) != 1 {
		t.Fatalf("got %d items, %v", len(items), err)
	}
	if len(items[0].Fields) != 2 {
		t.Errorf("the row has %d fields", len(items[0].Fields))
	}
}

func TestAFeedEntryNearTheLimitIsRead(t *testing.T) {
	const size = maxItem - 100<<10
	for name, entry := range map[string]string{
		"words":    "<description>" + strings.Repeat("&lt;p>"+strings.Repeat("a word ", 100), size/706) + "</description>",
		"elements": strings.Repeat("<a/>", size/4),
	} {
		items, _, err := read(t, "a.rss", feedOf("<title>Long</title>"+entry))
		if err != nil || len(items) != 1 {
			t.Errorf("%s: got %d items, %v", name, len(items), err)
		}
	}
}

func TestNestingCannotMultiplyFieldNames(t *testing.T) {
	var leaves []string
	for i := range 15_000 {
		leaves = append(leaves, fmt.Sprintf(`"%d":1`, i))
	}
	nested := strings.Repeat(`{"`+strings.Repeat("k", 100)+`":`, 60) + "{" + strings.Join(leaves, ",") + strings.Repeat("}", 61)

	_, _, err := read(t, "a.json", nested)
	if err == nil || !strings.HasPrefix(err.Error(), "a.json:1: the object's field names") {
		t.Errorf("got %v", err)
	}
}

func TestALongListOfFilesIsNotReadToItsEnd(t *testing.T) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for range 400_000 {
		if _, err := archive.CreateRaw(&zip.FileHeader{Name: "a"}); err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}

	size := int64(packed.Len())
	counted := &limitedReaderAt{ReaderAt: bytes.NewReader(packed.Bytes()), left: size}
	if _, err := openZip(counted, size); !errors.Is(err, errTooManyFiles) {
		t.Errorf("got %v", err)
	}
	if used := size - counted.left; used > maxZipIndex {
		t.Errorf("%d bytes were read", used)
	}
}

func TestEntriesThatShareAnIDAreToldApart(t *testing.T) {
	entry := func(id, name string) string {
		return "<guid>" + id + "</guid><link>https://example.com/" + name + "</link>"
	}

	items, found, err := read(t, "a.rss", feedOf(entry("7", "a"), entry("7", "b"), entry("7", "c")))
	if err != nil || len(items) != 3 {
		t.Fatalf("got %d items, %v", len(items), err)
	}
	if len(found.Warnings) != 1 || !strings.Contains(found.Warnings[0], `a.rss: different entries share the id (guid) "7"`) {
		t.Errorf("warnings: %q", found.Warnings)
	}
	for _, item := range items {
		if item.Fields["id"] != item.Fields["link"] {
			t.Errorf("the id of %s is %q", item.Fields["link"], item.Fields["id"])
		}
	}

	_, found, _ = read(t, "a.rss", feedOf(entry("7", "a"), entry("7", "a"), entry("8", "b")))
	if len(found.Warnings) > 0 {
		t.Errorf("an entry that is only repeated draws %q", found.Warnings)
	}
}

func BenchmarkReadASmallMail(b *testing.B) {
	file := saved(b, "a.eml", "From: a@example.com\nSubject: Prices\n\nWhat does it cost?\n")
	for b.Loop() {
		if _, err := Read(file, func(Item) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}
