package jobs

import "testing"

func TestAPlaceholderIsNoKey(t *testing.T) {
	rules := Input{Key: []string{"email", "id"}}
	for _, value := range []string{"", "N/A", "n.a.", "-", "—", "?", "none", "NULL", "(not provided)", "#N/A", "0", "none@none.com", "noemail@firm.example"} {
		if key := rules.KeyOf(map[string]string{"email": value, "id": "7"}); key != "7" {
			t.Errorf("%q gave the key %q", value, key)
		}
	}
	for _, value := range []string{"na@firm.example", "no@firm.example", "nan@example.com"} {
		if key := rules.KeyOf(map[string]string{"email": value, "id": "7"}); key != value {
			t.Errorf("the address %q gave the key %q", value, key)
		}
	}
	for _, value := range []string{"0", "no", "x"} {
		if key := rules.KeyOf(map[string]string{"id": value}); key != value {
			t.Errorf("the id %q gave the key %q", value, key)
		}
	}
}

func TestAContactIsABareAddress(t *testing.T) {
	rules := Input{Contact: []string{"email", "reply_address"}}
	for _, fields := range []map[string]string{
		{"email": " Ann@Example.com "},
		{"email": "Ann Sample <ann@example.com>"},
		{"email": "N/A", "reply_address": "ann@example.com"},
	} {
		if contact := rules.ContactOf(fields); contact != "ann@example.com" {
			t.Errorf("%v gave %q", fields, contact)
		}
	}
}
