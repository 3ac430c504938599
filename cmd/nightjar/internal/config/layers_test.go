package config

import "testing"

func TestEachLayerBeatsTheOnesBelowIt(t *testing.T) {
	const file = "database: {node: 007}"
	for _, test := range []struct{ name, dotEnv, process, want string }{
		{"the file, as it is written", "", "", "007"},
		{".env over the file", "NIGHTJAR_DATABASE_NODE=stored", "", "stored"},
		{"the process over .env", "NIGHTJAR_DATABASE_NODE=stored", "own", "own"},
		{"an empty variable over nothing", "NIGHTJAR_DATABASE_NODE=", "", "007"},
	} {
		t.Setenv("NIGHTJAR_DATABASE_NODE", test.process)
		if got := mustLoad(t, homeWith(t, file, test.dotEnv)).Scheduler.Node; got != test.want {
			t.Errorf("%s: got %q; want %q", test.name, got, test.want)
		}
	}
}

func TestAFaultStartsWithItsPlace(t *testing.T) {
	_, err := Load(homeWith(t, "\ntimezon: UTC", ""), false)
	const want = `config.yaml:2: unknown key "timezon"; did you mean "timezone"?`
	if err == nil || err.Error() != want {
		t.Errorf("got %v; want %s", err, want)
	}
}
