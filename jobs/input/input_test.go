package input

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
)

func put(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

// saved puts one file in a new workdir and lists it.
func saved(t testing.TB, name, content string) File {
	t.Helper()
	dir := t.TempDir()
	put(t, dir, name, content)
	files, err := List(dir, []string{"**"})
	if err != nil || len(files) != 1 {
		t.Fatalf("listed %v, %v", files, err)
	}
	return files[0]
}

func read(t testing.TB, name, content string) (items []Item, found Detected, err error) {
	t.Helper()
	found, err = Read(saved(t, name, content), func(item Item) error {
		items = append(items, item)
		return nil
	})
	return items, found, err
}

// show writes items as "name=value name=value | ...", without empty fields.
func show(items []Item) string {
	var rows []string
	for _, item := range items {
		var fields []string
		for _, name := range item.Names {
			if value := item.Fields[name]; value != "" {
				fields = append(fields, name+"="+value)
			}
		}
		rows = append(rows, strings.Join(fields, " "))
	}
	return strings.Join(rows, " | ")
}

type sampleFile struct{ name, content, want string }

func wantItems(t *testing.T, files []sampleFile) {
	t.Helper()
	for _, f := range files {
		items, found, err := read(t, f.name, f.content)
		if got := show(items); err != nil || got != f.want || found.Items != len(items) {
			t.Errorf("%s %.200q:\n got %q, %v (%v)\nwant %q", f.name, f.content, got, err, found, f.want)
		}
	}
}

func zipped(t testing.TB, namesAndContents ...string) string {
	var buf bytes.Buffer
	archive := zip.NewWriter(&buf)
	for pair := range slices.Chunk(namesAndContents, 2) {
		w, err := archive.Create(pair[0])
		if err == nil {
			_, err = w.Write([]byte(pair[1]))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return buf.String()
}

func gzipped(content string) string {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, _ = w.Write([]byte(content))
	w.Close()
	return buf.String()
}

func TestFieldNames(t *testing.T) {
	got := fieldNames([]string{" E-Mail Address ", "#", "a", "A", "a_2", "a", "Pre\u0301nom", "नाम"})
	want := []string{"e_mail_address", "column_2", "a", "a_2", "a_2_2", "a_3", "prénom", "नाम"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestJSON(t *testing.T) {
	const want = "name=Ana n=12345678901234567890 | name=Bo"
	const ana, bo = `{"Name": "Ana", "n": 12345678901234567890}`, `{"Name": " Bo ", "n": null}`
	wantItems(t, []sampleFile{
		{"a.JSON", "[" + ana + ",\n" + bo + "]", want},
		{"a.jsonl", ana + "\r\n\r\n" + bo, want},
		{"a.json", ana + "\n" + bo, want},
		{"a.csv", "[" + ana + "," + bo + "]", want},
		{"a.txt", ana + "\n" + bo, want},
		{"a.json", `{"total": 2, "errors": [], "results" :  [` + ana + "," + bo + `], "paging": {}}`, want},
		{"a.json", `{"people": [` + ana + "," + bo + `]}`, want},
		{"a.json", `{"name": "Ana", "notes": [{"a": 1}], "at": {"City": "Ulm"}}`, `name=Ana notes=[{"a":1}] at_city=Ulm`},
		{"a.json", "[]", ""},
	})
}

func TestDocuments(t *testing.T) {
	wantItems(t, []sampleFile{
		{"in/a.md", "# Owls\r\n\r\nname,email\r\n", "path=in/a.md title=Owls text=# Owls\n\nname,email"},
		{"a.md", "---\ntitle: \"Owls: a guide\"\n---\n# Other", "path=a.md title=Owls: a guide text=---\ntitle: \"Owls: a guide\"\n---\n# Other"},
		{"a.txt", "Hello, Zo\xeb\nThanks, Bo\nBye, all", "path=a.txt title=a text=Hello, Zoë\nThanks, Bo\nBye, all"},
		{"a.txt", "Ana:\tHi\nBo:\tHello", "path=a.txt title=a text=Ana:\tHi\nBo:\tHello"},
		{"a.txt", "-\tone\n-\ttwo", "path=a.txt title=a text=-\tone\n-\ttwo"},
		{"a.txt", "From: Ana\nSubject: Memo\n\nHi", "path=a.txt title=a text=From: Ana\nSubject: Memo\n\nHi"},
		{"a.txt", "<html><title>T</title><nav>Menu</nav><script>x()</script><main><h1>Owls</h1><p>A <b>b</b>ig\n owl<br>hoots<ul><li>one<li>two</ul></main>Imprint",
			"path=a.txt title=T text=Owls\n\nA big owl\nhoots\n\n- one\n- two"},
		{"a.html", "<meta charset=windows-1251><p>\xd1\xee\xe2\xe0", "path=a.html title=a text=Сова"},
		{"a.docx", zipped(t, "word/document.xml", "<w:d><w:p><w:t>One</w:t></w:p><w:p><w:t>Two</w:t></w:p></w:d>"), "path=a.docx title=a text=One\n\nTwo"},
		{"Call.M4A", "abc", "path=Call.M4A title=Call sha256=ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
		{"a.md", " \n", ""},
	})
}

func TestFeeds(t *testing.T) {
	wantItems(t, []sampleFile{
		{"feed", `<?xml version="1.0" encoding="ISO-8859-1"?><rss xmlns:c="http://purl.org/rss/1.0/modules/content/" xmlns:m="m"><channel><title>Blog</title><item><m:title>No</m:title>` +
			"<title>Q&A caf\xe9</title><link>https://example.com/1</link><description>Short</description><m:content url='x'/>" +
			`<c:encoded><![CDATA[<p>Long&nbsp;one</p>]]></c:encoded><pubDate>Mon, 02 Mar 2026 10:00:00 GMT</pubDate></item></channel></rss>`,
			"id=https://example.com/1 link=https://example.com/1 title=Q&A café text=Long one date=2026-03-02T10:00:00Z"},
		{"a.xml", `<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>urn:1</id><link rel="edit" href="e"/><link href="https://example.com/1"/>` +
			`<title>The &lt;b&gt; tag</title><author><name>Ana</name></author><content type="xhtml"><div><p>One</p><p>Two</p></div></content></entry>` +
			`<entry><id>urn:2</id><summary type="html">&lt;i&gt;Hi&lt;/i&gt;</summary></entry></feed>`,
			"id=urn:1 link=https://example.com/1 title=The <b> tag text=One\n\nTwo author=Ana | id=urn:2 text=Hi"},
	})
}

func TestMail(t *testing.T) {
	const from, fields, reply = "From: a@example.com\n", "from=a@example.com ", " reply_address=a@example.com"
	wantItems(t, []sampleFile{
		{"box/new/1.host", "From: Site <site@example.com>\r\nReply-To: =?cp1252?Q?M=FCller=2C_Zo=EB?= <zoe@example.com>\r\nSubject: =?iso-8859-1?Q?5_=80?=\r\n now\r\n" +
			"Date: 2 Mar 2026 10:00 +0100\r\nMessage-ID: <1@example.com>\r\nContent-Type: text/html; charset=cp1252\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n" +
			"<style>p{}</style><p>Gr=FC=DFe, <a href=3D'mailto:z@example.com'>wri=\r\nte</a>",
			`from=Site <site@example.com> reply_to="Müller, Zoë" <zoe@example.com> subject=5 € now date=2026-03-02T10:00:00+01:00 ` +
				"message_id=<1@example.com> text=Grüße, write (z@example.com) reply_address=zoe@example.com"},
		{"a.EML", from + "Content-Type: multipart/mixed; boundary=a\n\n--a\nContent-Type: multipart/alternative; boundary=b\n\n" +
			"--b\nContent-Transfer-Encoding: base64\n\nWm/Dqw==\n--b\nContent-Type: text/html\n\n<p>other\n--b--\n" +
			"--a\nContent-Type: application/octet-stream; name=x.bin\n\n\x00\x01\n--a\nContent-Type: message/rfc822\n\nFrom: b@example.com\nSubject: S\n\nInner\n--a--\n",
			fields + "text=Zoë\n\nForwarded message\nFrom: b@example.com\nSubject: S\n\nInner" + reply + " attachments=x.bin unread_attachments=x.bin (its format cannot be read)"},
		{"a.eml", from + "Auto-Submitted: auto-replied\nList-Id: <news.example.com>\nContent-Type: text/plain; charset=iso-2022-jp\n\n\x1b$B$\"\x1b(B",
			fields + "text=あ" + reply + " auto_submitted=auto-replied mailing_list=<news.example.com>"},
		{"a.eml", from + "Content-Type: text/plain; charset=unheard-of; format=flowed\n\nZo\xeb \nwrote", fields + "text=Zoë wrote" + reply},
		{"a.mbox", "From a Mon Mar  2 10:00:00 2026\n" + from + "\n>From here\n\nFrom a Mon Mar  2 11:00:00 2026\n" + from + "\nTwo",
			fields + "text=From here" + reply + " | " + fields + "text=Two" + reply},
	})
}

func workbookWith(t *testing.T, fill func(*excelize.File) error) string {
	t.Helper()
	book := excelize.NewFile()
	defer book.Close()

	fillErr := fill(book)
	buf, err := book.WriteToBuffer()
	if err := errors.Join(fillErr, err); err != nil {
		t.Fatal(err)
	}
	return buf.String()
}

func workbookOf(t *testing.T) string {
	book := excelize.NewFile()
	defer book.Close()
	style := func(code string) int {
		id, _ := book.NewStyle(&excelize.Style{CustomNumFmt: &code})
		return id
	}
	_, err := book.NewSheet("Leads")
	err = errors.Join(err,
		book.SetCellValue("Sheet1", "A1", "About this export"),
		book.SetCellValue("Leads", "B1", "Spring fair"),
		book.SetSheetRow("Leads", "B3", &[]any{"Name", "Phone", "Day", "At", "Zip", "Sum", "OK"}),
		book.SetSheetRow("Leads", "B4", &[]any{"Zoë", 4.93055501e14, 46096, time.Date(2026, 3, 15, 9, 14, 0, 0, time.UTC), 123, 0.30000000000000004, true}),
		book.SetCellStyle("Leads", "D4", "D4", style(`[$-407]dd\.mm\.yyyy`)),
		book.SetCellStyle("Leads", "F4", "F4", style("00000")),
		book.SetCellStyle("Leads", "G4", "G4", style(`[Red]0.0 "days"`)),
		book.SetSheetRow("Leads", "B6", &[]any{"Total", 1}))
	buf, writeErr := book.WriteToBuffer()
	if err = errors.Join(err, writeErr); err != nil {
		t.Fatal(err)
	}
	return buf.String()
}

func TestWorkbooksAndArchives(t *testing.T) {
	const want = "name=Zoë phone=493055501000000 day=2026-03-15 at=2026-03-15 09:14 zip=00123 sum=0.3 ok=TRUE"
	book := workbookOf(t)
	wantItems(t, []sampleFile{
		{"a.XLSX", book, want},
		{"a.csv", book, want},
		{"a.zip", zipped(t, "x/b.xlsx", book, "a.csv", "name\nAna", "README.txt", "Hi", "logo.png", "\x89PNG", "__MACOSX/a.csv", "x"), "name=Ana | " + want},
		{"a.csv.gz", gzipped("name\nAna"), "name=Ana"},
		{"a.xls", "<table><tr><td colspan=2>Report<tr><th>Name<th>City<tr><td>Ana<td>Ulm</table>", "name=Ana city=Ulm"},
	})
}

func TestDamageYieldsNothing(t *testing.T) {
	book := workbookOf(t)
	rows := "name,email\n" + strings.Repeat("Ana,ana@example.com\n", 999)
	for _, f := range []sampleFile{
		{"a.csv", rows + "\"Bo,bo@example.com\nCy,cy@example.com\n", ":1001: a quote opens"},
		{"a.csv", rows + "\"Bo,bo@example.com\n\"Cy\",cy@example.com\n", ":1001: a quote opens"},
		{"a.csv", rows + "\"Bo,bo@example.com\nCy,27\"\n", ":1001: a quote opens"},
		{"a.csv", rows + "Bo,\"x\nCy,5\" nail\nDi,d\n", ":1001: a quote opens"},
		{"a.csv", rows + "Bo,Jr,bo@example.com\n", ":1001: the row has 3 values"},
		{"a.csv", rows + "Bo,\x00\x00", ":1001: the text holds a zero byte"},
		{"a.csv", "name\nZoë\nZo\xeb\n", ":3: this line is not UTF-8"},
		{"a.csv", "\xff\xfea\x00b", ": this UTF-16LE file ends"},
		{"a.csv", "Ana,ana@example.com\nBo,bo@example.com\n", ":1: the first row holds"},
		{"a.csv", "a,b;c\n1,2;3\n", ":1: both"},
		{"a.csv", "name,note\nAna," + strings.Repeat("x", maxItem+sampleBytes), ":2: the row is larger"},
		{"a.csv", "<!DOCTYPE html><p>Please log in", ": this is a web page"},
		{"a.json", "[\n{\"a\": 1},\n{\"a\":\n}]", ":4: the JSON is damaged"},
		{"a.json", "[\n{\"a\": 1},\n{\"a\": 2}", ":3: the JSON is cut short"},
		{"a.json", "[{\"a\": 1}]\n]", ":2: the JSON is damaged"},
		{"a.json", "[{\"a\": 1},\n2]", ":2: 2 is not an object"},
		{"a.json", strings.Repeat("[", 100_000), ":1: it is nested deeper"},
		{"a.json", strings.Repeat(`{"a":`, 65) + "1" + strings.Repeat("}", 65), ":1: it is nested deeper"},
		{"a.jsonl", "{\"a\": 1}\n{\"a\": 2\n{\"a\": 3}\n", ":2: the JSON is damaged"},
		{"a.rss", "<rss><channel>\n<item><title>a</title></item>\n<item>", ":3: the feed is damaged"},
		{"a.xml", "<orders/>", ":1: this XML is <orders>"},
		{"a.eml", "Hello there", ":1: this is not a mail"},
		{"a.md", strings.Repeat("x", maxItem+1), ": the document is larger"},
		{"a.html", strings.Repeat("<div>", 5000), ": the HTML is beyond"},
		{"a.xlsx", book[:len(book)/2], ": the file is damaged or cut short"},
		{"a.xlsx", zipped(t, "xl/workbook.xml", strings.Repeat(" ", maxHeld+1)), ": it unpacks to more"},
		{"a.xls", "\xd0\xcf\x11\xe0", ": this is an old binary Office file"},
		{"a.pdf", "%PDF-1.7", ": the PDF is damaged"},
		{"a.png", "\x89PNG", ": not a format"},
		{"a.zip", zipped(t, "a.csv", rows, "b.csv", "a,b\n\"1"), "/b.csv:2: a quote opens"},
		{"a.zip", zipped(t, "b.zip", zipped(t, "a.csv", rows)), "/b.zip: an archive inside"},
	} {
		if items, _, err := read(t, f.name, f.content); len(items) > 0 || err == nil || !strings.HasPrefix(err.Error(), f.name+f.want) {
			t.Errorf("%s: got %d items and %v, want %q", f.name, len(items), err, f.want)
		}
	}
}

func TestYieldsErrorEndsTheReading(t *testing.T) {
	stop, calls := errors.New("stop"), 0
	_, err := Read(saved(t, "a.csv", "a\n1\n2\n"), func(Item) error { calls++; return stop })
	if !errors.Is(err, stop) || err.Error() != "stop" || calls != 1 {
		t.Errorf("%d calls, %v", calls, err)
	}
}
