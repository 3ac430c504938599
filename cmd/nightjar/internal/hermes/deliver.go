package hermes

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/nightjar-cron/nightjar/approval/channel"
)

// chat is a place to deliver to.
type chat struct {
	platform, id, thread string
}

// parseChat reads PLATFORM:ID:THREAD, of which the last two may be missing.
func parseChat(target string) chat {
	platform, rest, _ := strings.Cut(strings.TrimSpace(target), ":")
	id, thread, _ := strings.Cut(rest, ":")
	return chat{strings.ToLower(platform), id, thread}
}

func (c chat) String() string { return strings.Trim(c.platform+":"+c.id+":"+c.thread, ":") }

// channels turns a job's delivery targets into channels, and returns their names.
func (p *Plan) channels(subject string, targets any, origin table) (names []string) {
	for target := range strings.SplitSeq(strings.Join(texts(targets), ","), ",") {
		to := parseChat(target)
		toOrigin := to.platform == "origin"
		if toOrigin {
			to = chat{text(origin["platform"]), text(origin["chat_id"]), text(origin["thread_id"])}
		}

		switch {
		case to.platform == "all":
			p.note(Differs, subject, "deliver: all became the Telegram, Slack, Discord and mail home channels that .env names")
			for _, platform := range []string{"telegram", "slack", "discord", "email"} {
				if p.homeChat(platform) != "" {
					names = appendNew(names, p.channel(subject, chat{platform: platform}))
				}
			}
		case to.platform == "" && toOrigin:
			p.note(LeftOut, subject, "delivery to origin, since the job records none; add a channel and name it in deliver")
		case to.platform != "" && to.platform != "local":
			names = appendNew(names, p.channel(subject, to))
		}
	}
	return names
}

// homeChat is the id of the chat that Hermes delivers to when a job names none.
func (p *Plan) homeChat(platform string) string {
	name := strings.ToUpper(platform) + "_HOME_CHANNEL"
	if platform == "email" {
		name = "EMAIL_HOME_ADDRESS"
	}
	return cmp.Or(p.env[name], text(p.old[name]))
}

// channel adds a channel for a chat, and returns its name. That is empty, with a
// note, if there can be none.
func (p *Plan) channel(subject string, to chat) string {
	target := to.String()
	if to.id == "" {
		to.id = p.homeChat(to.platform)
		to.thread = p.env[strings.ToUpper(to.platform)+"_HOME_CHANNEL_THREAD_ID"]
		if to.platform == "telegram" {
			to.thread = cmp.Or(p.env["TELEGRAM_CRON_THREAD_ID"], to.thread)
		}
	}

	ours := p.channelKeys(subject, to)
	if ours == nil {
		p.note(LeftOut, subject, "delivery to %s: there is no such type of channel; add a webhook or command channel and name it in deliver", target)
		return ""
	}
	// Only Slack takes a #name in place of an id.
	if to.id == "" || (to.id[0] == '#' && to.platform != "slack") {
		p.note(LeftOut, subject, "delivery to %s: the chat's id is not known; add a channel with it and name that in deliver", target)
		return ""
	}
	decoded, err := channel.Decode("channels", node(table{to.platform: ours}), p.getenv)
	if err != nil {
		p.note(LeftOut, subject, "delivery to %s: %s", target, cause(err))
		return ""
	}

	all := p.settings.section("channels")
	name := freeName(slug(target), func(name string) bool { return all[name] != nil && !reflect.DeepEqual(all[name], ours) })
	all[name] = ours
	if err := decoded[to.platform].Check(p.getenv); err != nil {
		p.note(Differs, "channels."+name, "%v", err)
	}
	return name
}

// channelKeys returns nil for a platform that has no type of channel.
func (p *Plan) channelKeys(subject string, to chat) table {
	ours := table{"type": to.platform, "token_env": strings.ToUpper(to.platform) + "_BOT_TOKEN"}
	switch to.platform {
	case "telegram":
		ours["chat_id"] = to.id
		ours.set("thread_id", to.thread)
	case "discord":
		ours["channel"] = cmp.Or(to.thread, to.id) // a thread is a channel there
	case "slack":
		ours["channel"] = to.id
		if to.thread != "" {
			p.note(Differs, subject, "posts to the Slack channel %s, not into its thread", to.id)
		}
	case "email":
		from := p.env["EMAIL_ADDRESS"]
		ours = table{"type": "email", "host": p.env["EMAIL_SMTP_HOST"], "from": from, "username": from, "password_env": "EMAIL_PASSWORD", "to": to.id}
		ours.set("port", p.env["EMAIL_SMTP_PORT"])
	default:
		return nil
	}
	return ours
}
