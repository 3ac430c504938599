package logs

import (
	"encoding/base64"
	"encoding/hex"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
)

func TestOrdinaryTextIsMaskedOnlyInTheLogs(t *testing.T) {
	dir := t.TempDir()
	l := Open(Config{Dir: dir})
	l.SetPrivate([]string{"Example Trading GmbH"})
	l.SetSecrets([]string{"synthetic-secret"})

	texts := []string{
		"https://news.example.com/sk-hynix-posts-record-profit",
		"https://news.example.com/sk-telecom-opens-data-centre-9f3b2c71d0aa",
		"sk-hynix-HBM3e-sales-q3-2026",
		"/xai-raises-20bn-in-its-newest-funding-round",
		"ASIAPACIFICREGIONALSALES",
		"The bearer responsibilities.",
		"Our secret: 24-hour support",
		"Price per token: 0.00002",
		"Regards, Example Trading GmbH",
	}
	for _, text := range texts {
		if got := l.Redact(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
		l.Event("info", "x", map[string]any{"text": text})
	}
	l.Close()

	for i, line := range linesOf(t, filepath.Join(dir, eventsFile), defaultMaxBytes) {
		if !strings.Contains(line.Get("text").Str, mask) {
			t.Errorf("the log holds %q", texts[i])
		}
	}
}

func TestRandomTokensAreAlwaysSecret(t *testing.T) {
	l := Open(Config{})
	random := rand.NewChaCha8([32]byte{1})
	raw := make([]byte, 24)
	for range 2000 {
		_, _ = random.Read(raw)
		for _, body := range []string{hex.EncodeToString(raw), base64.RawURLEncoding.EncodeToString(raw)} {
			for _, prefix := range []string{"sk-", "/sk-ant-api03-", "xai-", "Bearer ", "token: 1"} {
				if got := l.Redact(prefix + body); strings.Contains(got, body) {
					t.Fatalf("%s is not masked", got)
				}
			}
			if !IsSecret("CRM", body) {
				t.Fatalf("%s is no secret", body)
			}
		}
	}
}

func TestIsSecret(t *testing.T) {
	for pair, want := range map[string]bool{
		"COMPANY=Example Trading GmbH":                          false,
		"SMTP_USER=sales2026@example.com":                       false,
		"SIGNATURE=Kind regards, the sales team":                false,
		"CONTACT=sales@example.com":                             false,
		"PRODUCT=BrightWave-3000":                               false,
		"BOOKING=https://cal.example.com/sales/30min":           false,
		"TOKEN_URL=https://login.example.com/oauth2/token":      false,
		"TELEGRAM_CHAT_ID=-1001234567890":                       false,
		"SSH_KEY=/home/ops/.ssh/id_ed25519":                     false,
		"MAX_TOKENS=100000":                                     false,
		"AUTH_METHOD=password":                                  false,
		"SMTP_PASSWORD=correct horse":                           true,
		"PGPASSWORD=sunshine":                                   true,
		"X-Api-Key=synthetic":                                   true,
		"API_KEY2=synthetic":                                    true,
		"AWS_SECRET=/x1Yz9x1Yz9x1Yz9x1Yz9+x1":                   true,
		"CRM=x1y2z3x1y2z3":                                      true,
		"DATABASE=postgres://app:synthetic@db.example.com/x":    true,
		"PING=https://ping.example.com/0a1b2c3d4e5f0a1b2c3d":    true,
		"LEADS_WEBHOOK=https://hooks.example.com/catch/123/abc": true,
		"SMTP_USER=sk-x1x1x1x1x1x1x1x1x1x1":                     true,
	} {
		name, value, _ := strings.Cut(pair, "=")
		if got := IsSecret(name, value); got != want {
			t.Errorf("%s: got %v, want %v", pair, got, want)
		}
	}
}
