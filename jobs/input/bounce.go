package input

import (
	"cmp"
	"net/textproto"
	"strings"

	"github.com/jhillyerd/enmime/v2"
)

var (
	daemonSender    = pattern(`(?i)\b(?:mailer-daemon|postmaster)\b`)
	reportRecipient = pattern(`(?im)^(Original|Final)-Recipient:\s*[\w-]+;\s*<?([^\s<>]+@[^\s<>]+)`)
	reportAction    = pattern(`(?im)^Action:\s*(\w+)`)
	reportStatus    = pattern(`(?im)^Status:\s*([245]\.\d+\.\d+)`)
	statusInText    = pattern(`(?:^|[\s(#-])([45]\.\d\.\d{1,3})(?:$|[\s):])`)
	recipientInText = pattern(`(?m)^<([^\s<>]+@[^\s<>]+)>:`)
	quotedMessageID = pattern(`(?im)^Message-ID:\s*(<[^<>\s]+>)`)
	// Failures for good that say nothing against the address: a full mailbox, the
	// size or content, the sender's own address, a policy, or time running out.
	notTheAddress = pattern(`^5\.(?:2\.[23]|1\.[78]|4\.7|[367]\.\d+)$`)
)

// bounce is what a delivery report says about the mail that it returns.
// It is the zero value for any other mail.
type bounce struct {
	kind      string // "hard" if the address takes no mail, else "soft"
	recipient string
	messageID string
}

// findBounce reads a standard delivery report, or else the prose of a mail server that sends none.
func findBounce(root *enmime.Part, text string) bounce {
	report := root.DepthMatchFirst(func(p *enmime.Part) bool { return strings.HasSuffix(p.ContentType, "delivery-status") })
	failedRecipients := root.Header.Get("X-Failed-Recipients")

	var recipient, status string
	switch {
	case report != nil:
		recipient, status = firstFailure(unixLines(string(report.Content)))
		if status == "" {
			return bounce{} // it reports a delivery
		}
	case failedRecipients != "", daemonSender().MatchString(root.Header.Get("From")) && root.Header.Get("Return-Path") == "<>":
		recipient = cmp.Or(bareAddress().FindString(failedRecipients), lastGroup(recipientInText().FindStringSubmatch(text)))
		status = lastGroup(statusInText().FindStringSubmatch(text))
	default:
		return bounce{}
	}

	found := bounce{kind: "soft", recipient: recipient, messageID: returnedMessageID(root, text)}
	if strings.HasPrefix(status, "5.") && !notTheAddress().MatchString(status) {
		found.kind = "hard"
	}
	return found
}

// firstFailure returns the first recipient that a delivery report says was not reached.
// A delay has a status that starts with 4.
func firstFailure(report string) (recipient, status string) {
	for block := range strings.SplitSeq(report, "\n\n") {
		action := strings.ToLower(lastGroup(reportAction().FindStringSubmatch(block)))
		if action != "failed" && action != "delayed" {
			continue
		}

		for _, m := range reportRecipient().FindAllStringSubmatch(block, -1) {
			if recipient == "" || strings.EqualFold(m[1], "Original") { // the address that was written to, before any forwarding
				recipient = m[2]
			}
		}
		status = lastGroup(reportStatus().FindStringSubmatch(block))
		if action == "delayed" || status == "" {
			status = "4.0.0"
		}
		return recipient, status
	}
	return "", ""
}

func returnedMessageID(root *enmime.Part, text string) string {
	returned := root.DepthMatchFirst(func(p *enmime.Part) bool {
		return strings.Contains(p.ContentType, "rfc822") || p.ContentType == "message/global" || p.ContentType == "message/global-headers"
	})
	if returned != nil {
		text = string(returned.Content)
	}
	return cmp.Or(lastGroup(quotedMessageID().FindStringSubmatch(text)), root.Header.Get("In-Reply-To"))
}

func lastGroup(match []string) string {
	if len(match) == 0 {
		return ""
	}
	return match[len(match)-1]
}

// autoSubmitted is empty for mail that a person sent.
func autoSubmitted(root *enmime.Part, found bounce) string {
	header := root.Header
	stated, _, _ := strings.Cut(strings.ToLower(header.Get("Auto-Submitted")), ";")
	switch {
	case found.kind != "":
		return "bounce"
	case stated != "" && stated != "no":
		return stated
	case header.Get("X-Autoreply") != "", header.Get("X-Autorespond") != "", strings.EqualFold(header.Get("Precedence"), "auto_reply"):
		return "auto-replied"
	case root.ContentType == "multipart/report", header.Get("Return-Path") == "<>":
		return "auto-generated" // such as a receipt for reading
	}
	return ""
}

func bulkPrecedence(header textproto.MIMEHeader) string {
	value := strings.ToLower(header.Get("Precedence"))
	if value == "bulk" || value == "list" || value == "junk" {
		return value
	}
	return ""
}
