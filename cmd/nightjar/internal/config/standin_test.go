package config

import "testing"

func TestALenientLoadTakesAnUnsetVariableInAnySetting(t *testing.T) {
	const mail = "channels:\n  ops:\n    type: email\n"
	const sound = mail + "    host: smtp.example.com\n    from: a@example.com\n"
	for name, text := range map[string]string{
		"a list on one line":    sound + `    to: ["${T_OPS}", "${env:T_BOSS}"]`,
		"a list of lines":       sound + "    to:\n      - ${T_OPS}\n",
		"addresses in one text": sound + `    to: "a@example.com, ${T_OPS}"`,
		"parts of an address":   sound + `    reply_to: "${T_USER}@${T_DOMAIN}"`,
		"a name and an address": sound + `    reply_to: "${T_NAME} <${T_OPS}>"`,
		"a login that sends":    mail + "    host: h\n    username: ${T_USER}\n    password_env: P\n    from: ${T_USER}\n",
		"a host and its port":   mail + "    host: ${T_HOST}\n    port: ${T_PORT}\n    from: a@example.com\n    tls: none\n    username: u\n    password_env: P\n",
		"the start of a URL":    "model:\n  base_url: ${T_BASE}/v1\n",
		"the host of a URL":     "channels: {crm: {type: webhook, url: 'https://${T_HOST}:${T_PORT}/in'}}",
		"a URL on its own line": "channels:\n  crm:\n    type: webhook\n    url:\n      ${T_URL}\n",
		"the server's address":  "server:\n  listen: ${T_LISTEN}\n",
		"an outbound webhook":   "hooks: {outbound: [{url: '${T_URL}', secret: '${T_SECRET}', events: on_run_end}]}",
	} {
		c, err := Load(homeWith(t, text, ""), true)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if c.Unset == nil {
			t.Errorf("%s: the settings pass for complete, so they could send", name)
		}
	}
}
