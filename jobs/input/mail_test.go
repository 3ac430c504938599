package input

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

// mailWith makes a mail of a type such as "multipart/mixed". Each part has its own headers.
func mailWith(contentType string, parts ...string) string {
	return "From: ana@example.com\nContent-Type: " + contentType + "; boundary=b\n\n--b\n" + strings.Join(parts, "\n--b\n") + "\n--b--\n"
}

func attachment(name, content string) string {
	return "Content-Type: application/octet-stream\nContent-Disposition: attachment; filename=" + name +
		"\nContent-Transfer-Encoding: base64\n\n" + base64.StdEncoding.EncodeToString([]byte(content))
}

// pdfOf makes a PDF with a page for each text. A page with an empty text is like a scan.
func pdfOf(texts ...string) string {
	objects := []string{"<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"}
	var pages string
	for _, text := range texts {
		content := "BT /F 12 Tf 20 100 Td (" + text + ") Tj ET"
		pages += fmt.Sprintf("%d 0 R ", len(objects)+1)
		objects = append(objects,
			fmt.Sprintf("<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 200]/Resources<</Font<</F 3 0 R>>>>/Contents %d 0 R>>", len(objects)+2),
			fmt.Sprintf("<</Length %d>>stream\n%s\nendstream", len(content), content))
	}
	objects[1] = fmt.Sprintf("<</Type/Pages/Count %d/Kids[%s]>>", len(texts), pages)

	file := "%PDF-1.4\n"
	index := fmt.Sprintf("xref\n0 %d\n0000000000 65535 f \n", len(objects)+1)
	for i, object := range objects {
		index += fmt.Sprintf("%010d 00000 n \n", len(file))
		file += fmt.Sprintf("%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return file + index + fmt.Sprintf("trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n", len(objects)+1, len(file))
}

func TestAPDFIsADocument(t *testing.T) {
	fields, warnings := readOne(t, ".pdf", pdfOf("We have 40 staff.", "", "Please call."), Options{})
	wantFields(t, fields, map[string]string{
		"text": "We have 40 staff.\n\nPlease call.", "unread": "no text on 1 of its 3 pages, which may be scans",
	})
	if !strings.Contains(warnings, "no text on 1 of its 3 pages") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestAttachmentsAreReadOrNamedAsUnread(t *testing.T) {
	fields, _ := readOne(t, ".eml", mailWith("multipart/mixed",
		"\nSee attached.",
		attachment("enquiry.pdf", pdfOf("We have 40 staff.")),
		attachment("scan.pdf", pdfOf("")),
		attachment("sites.csv", "site;staff\nUlm;12\n"),
		attachment("brief.docx", zipped(t, "word/document.xml", "<d><p><t>By May.</t></p></d>")),
		"Content-Type: image/png; name=logo.png\nContent-ID: <1>\n\nx",
		"Content-Type: image/png; name=photo.png\n\nx",
	), Options{})

	wantFields(t, fields, map[string]string{
		"text": "See attached.\n\nAttachment enquiry.pdf:\nWe have 40 staff.\n\nAttachment sites.csv:\nsite: Ulm\nstaff: 12" +
			"\n\nAttachment brief.docx:\nBy May.",
		"attachments":        "enquiry.pdf; scan.pdf; sites.csv; brief.docx; logo.png; photo.png",
		"unread_attachments": "scan.pdf (it has no text, and may be a scan); photo.png (it is a picture)",
	})
}

func TestALongAttachmentIsCutAndSaysSo(t *testing.T) {
	fields, _ := readOne(t, ".eml", mailWith("multipart/mixed", "\nHi", attachment("a.txt", strings.Repeat("word ", maxAttachedText))), Options{})
	if size := len(fields["text"]); size > maxAttachedText+100 {
		t.Errorf("the text has %d bytes", size)
	}
	if unread := fields["unread_attachments"]; !strings.HasPrefix(unread, "a.txt (only its start") {
		t.Errorf("unread_attachments is %q", unread)
	}
}

func TestACostlyAttachmentDoesNotCostItsMail(t *testing.T) {
	fields, _ := readOne(t, ".eml", mailWith("multipart/mixed", "\nHi", attachment("a.html", fontBomb())), Options{})
	wantFields(t, fields, map[string]string{"text": "Hi", "unread_attachments": "a.html (the attachments are too costly to read)"})
}

func TestUntidyMails(t *testing.T) {
	const from = "From: ana@example.com\n"
	for name, c := range map[string]struct{ mail, text, warning string }{
		"a boundary that needs quotes": {from + "Content-Type: multipart/mixed; boundary==_1\n\n--=_1\n\nHi\n--=_1--\n", "Hi", ""},
		"cut short":                    {from + "Content-Type: multipart/mixed; boundary=a\n\n--a\n\nHel", "Hel", "cut short"},
		"UTF-8 with no charset":        {from + "\nZoë", "Zoë", ""},
		"an unknown charset":           {from + "Content-Type: text/plain; charset=x-what\n\nZo\xeb", "Zoë", "input.encoding"},
		"a forward from an mbox": {mailWith("multipart/mixed", "Content-Type: message/rfc822\n\nFrom bo Mon Mar  2 10:00:00 2026\nFrom: bo@example.com\nSubject: S\n\nHi"),
			"Forwarded message\nFrom: bo@example.com\nSubject: S\n\nHi", ""},
	} {
		t.Run(name, func(t *testing.T) {
			fields, warnings := readOne(t, ".eml", c.mail, Options{})
			wantFields(t, fields, map[string]string{"text": c.text})
			if !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
				t.Errorf("warnings: %q", warnings)
			}
		})
	}
}

func TestAHalfEncodedSubject(t *testing.T) {
	fields, _ := readOne(t, ".eml", "From: ana@example.com\nSubject: =?iso-8859-1?Q?Viele_Gr\xfc=DFe?=\n\nHi", Options{})
	wantFields(t, fields, map[string]string{"subject": "Viele Grüße"})
}

func TestAReplyNamesItsThread(t *testing.T) {
	fields, _ := readOne(t, ".eml", "From: ana@example.com\nDate: Mon, 1 Jun 2026 09:00:00 EDT\nMessage-ID: <3@example.com>\n"+
		"In-Reply-To: <2@example.com>\nReferences: <1@example.com>\n <2@example.com>\n\nYes", Options{})
	wantFields(t, fields, map[string]string{
		"date": "2026-06-01T09:00:00-04:00", "message_id": "<3@example.com>", "in_reply_to": "<2@example.com>",
		"references": "<1@example.com> <2@example.com>", "auto_submitted": "", "bounce": "",
	})
}

func TestBounces(t *testing.T) {
	report := func(action, status string) string {
		return mailWith("multipart/report; report-type=delivery-status",
			"\nYour mail was not delivered.",
			"Content-Type: message/delivery-status\n\nReporting-MTA: dns; mx.example.com\n\n"+
				"Final-Recipient: rfc822; bo@example.net\nAction: "+action+"\nStatus: "+status+"\n",
			"Content-Type: text/rfc822-headers\n\nMessage-ID: <7@example.com>\nSubject: Prices\n")
	}

	for name, c := range map[string]struct{ mail, kind string }{
		"no such user":     {report("failed", "5.1.1"), "hard"},
		"a full mailbox":   {report("failed", "5.2.2"), "soft"},
		"refused as spam":  {report("failed", "5.7.1"), "soft"},
		"still being sent": {report("delayed", "4.4.1"), "soft"},
		"in prose": {"From: Mailer-Daemon@example.com\nX-Failed-Recipients: bo@example.net\n\n" +
			"550 5.1.1 no such user\n\nMessage-ID: <7@example.com>\n", "hard"},
	} {
		t.Run(name, func(t *testing.T) {
			fields, _ := readOne(t, ".eml", c.mail, Options{})
			wantFields(t, fields, map[string]string{
				"auto_submitted": "bounce", "bounce": c.kind, "bounce_recipient": "bo@example.net", "bounce_message_id": "<7@example.com>",
			})
		})
	}

	fields, _ := readOne(t, ".eml", report("delivered", "2.0.0"), Options{})
	wantFields(t, fields, map[string]string{"auto_submitted": "auto-generated", "bounce": ""})
}
