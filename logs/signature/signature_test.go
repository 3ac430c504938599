package signature

import "testing"

func TestSignMatchesWhatAReceiverComputes(t *testing.T) {
	// From Python's hmac module.
	const want = "sha256=dc3f8d7e995b6677a36469719ed6ef1d14941a49c66f6e79353b9dd9f7e3f2c5"
	if got := Sign("synthetic-secret", []byte(`{"id":"d1"}`)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
