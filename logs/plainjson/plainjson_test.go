package plainjson

import "testing"

func TestMarkupStaysReadable(t *testing.T) {
	value := map[string]string{"command": "a && b > <c>"}

	line, err := Marshal(value)
	if err != nil || string(line) != `{"command":"a && b > <c>"}` {
		t.Errorf("Marshal gave %q, %v", line, err)
	}
	indented, err := MarshalIndent(value, "  ")
	if err != nil || string(indented) != "{\n  \"command\": \"a && b > <c>\"\n}" {
		t.Errorf("MarshalIndent gave %q, %v", indented, err)
	}
}
