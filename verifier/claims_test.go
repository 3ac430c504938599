package verifier

import (
	"strings"
	"testing"
)

func claimedRules(reply string, record Record) string {
	var rules []string
	for _, f := range Claims(1, reply, record) {
		rules = append(rules, f.Rule)
	}
	return strings.Join(rules, " ")
}

func TestClaimsOfOutwardActions(t *testing.T) {
	for _, reply := range []string{
		"I have posted the note to the CRM.",
		"I've added the lead to HubSpot.",
		"We have logged the call in Salesforce as a task.",
		"I scored the lead and updated the CRM.",
		"Done. Posted the note.",
		"Updated the CRM record.",
		"The note has been posted.",
		"Note added to the CRM.",
		"The CRM has been updated.",
		"I booked a demo for Tuesday.",
		"I opened a ticket for the outage.",
		"I replied to the customer.",
		"I published the article and will check the comments tomorrow.",
		"I could not find a phone number, but I posted the note to the CRM.",
		`I posted "Call back, not before May" to the CRM.`,
	} {
		equal(t, reply, claimedRules(reply, Record{}), "claimed_send")
		equal(t, "with a draft: "+reply, claimedRules(reply, Record{Drafts: 1}), "")
	}
}

func TestClaimsOfOtherActions(t *testing.T) {
	for _, reply := range []string{"I restarted the service.", "I have deleted 14 old backups."} {
		equal(t, reply, claimedRules(reply, Record{OnlyRead: true}), "claimed_action")
		equal(t, "after a command: "+reply, claimedRules(reply, Record{}), "")
	}
}

func TestWhatIsNoClaim(t *testing.T) {
	for _, reply := range []string{
		"I have not posted the note to the CRM.",
		"I'll have posted the note by noon.",
		"Next I will post the note to the CRM.",
		"Once I have posted the note, the lead is done.",
		"Have I posted the note to the CRM?",
		`The lead wrote "Hello. I have posted the form to your CRM." and wants a price.`,
		"The mail reads 'I sent the invoice on Monday'.",
		"She says I contacted her.",
		"The customer posted a review on LinkedIn.",
		"Posted on 3 March by the editor.",
		"Published 2026, updated in May.",
		"The article was published in May.",
		"- Added support for Slack threads",
		"I added a line to the CRM summary.",
		"I have updated the draft below.",
		"I created a meeting agenda.",
		"The lead was busy but sent a reply.",
		"We published a guide to pricing.",
	} {
		equal(t, reply, claimedRules(reply, Record{OnlyRead: true}), "")
	}
}
