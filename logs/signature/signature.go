// Package signature signs the body of a webhook, so that its receiver can tell
// that it came from Nightjar.
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
)

// Sign returns the value of a Signature-256 header: "sha256=" and the hex
// HMAC-SHA256 of the exact bytes that are sent.
func Sign(secret string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}
