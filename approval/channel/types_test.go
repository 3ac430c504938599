package channel

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestTypesThatShareAKeyAgreeOnIt(t *testing.T) {
	for _, channelType := range channelTypes() {
		for field := range keyFields(channelType.sender) {
			shared, _ := Keys().FieldByName(field.Name)
			if shared.Type != field.Type || keyOf(shared) != keyOf(field) {
				t.Errorf("%s declares %s differently from an earlier type", channelType.name, keyOf(field))
			}
		}
	}
}

func TestExportedFieldsShowAndSteerTheSender(t *testing.T) {
	c := channel(t, "type: webhook\nmethod: put\nurl: http://example.com/first")
	if c.Method != "PUT" {
		t.Errorf("the method is %q", c.Method)
	}

	url, got := receiver(t, say(200, ""))
	c.URL = url
	_ = try(t, c, "", draft(), nil)
	_ = try(t, Config{Type: "webhook", URL: url}, "", draft(), nil)
	if len(got()) != 2 {
		t.Errorf("%d requests arrived, want 2", len(got()))
	}
}

func TestOnlyTheReleasedFieldsLeave(t *testing.T) {
	// Every field is filled, so that one that is added to the draft later would show.
	d := draft()
	for _, value := range reflect.ValueOf(&d).Elem().Fields() {
		switch {
		case !value.CanSet() || !value.IsZero():
		case value.Kind() == reflect.String:
			value.SetString("private")
		case value.Kind() == reflect.Slice:
			value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		}
	}

	url, got := receiver(t, say(200, ""))
	home := t.TempDir()
	_ = try(t, channel(t, "type: webhook\nurl: "+url), home, d, nil)
	_ = try(t, channel(t, "type: file\npath: file.json"), home, d, nil)
	_ = try(t, channel(t, "type: command\ncommand: cat > command.json"), home, d, nil)

	want := strings.Fields("attempts channel created_at data expires_at finding id in_reply_to item job kind message reason run status subject to")
	for name, record := range map[string]string{
		"webhook": got()[0].body,
		"file":    readFile(t, home, "file.json"),
		"command": readFile(t, home, "command.json"),
	} {
		var sent map[string]any
		if err := json.Unmarshal([]byte(record), &sent); err != nil {
			t.Fatal(err)
		}
		if keys := slices.Sorted(maps.Keys(sent)); !slices.Equal(keys, want) {
			t.Errorf("a %s channel sent the fields %v", name, keys)
		}
	}
}
