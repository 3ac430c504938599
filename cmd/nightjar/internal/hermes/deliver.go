package hermes

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/nightjar-cron/nightjar/approval/channel"
)

// channels turns a job's delivery targets into channels, and returns their names.
func (p *Plan) channels(subject string, targets any, origin table) (names []string) {
	for target := range strings.SplitSeq(strings.Join(texts(targets), ","), ",") {
		parts := append(strings.SplitN(strings.TrimSpace(target), ":", 3), "", "")
		platform, chat, thread := strings.ToLower(parts[0]), parts[1], parts[2]
		if platform == "origin" {
			platform, chat, thread = text(origin["platform"]), text(origin["chat_id"]), text(origin["thread_id"])
		}
		switch {
		case platform == "all":
			p.note(Differs, subject, "deliver: all became the Telegram, Slack, Discord and mail home channels that .env names")
			for _, platform := range []string{"telegram", "slack", "discord", "email"} {
				if p.homeChat(platform) != "" {
					names = appendNew(names, p.channel(subject, platform, "", ""))
				}
			}
		case platform == "" && parts[0] != "":
			p.note(LeftOut, subject, "delivery to origin, since the job records none; add a channel and name it in deliver")
		case platform != "" && platform != "local":
			names = appendNew(names, p.channel(subject, platform, chat, thread))
		}
	}
	return names
}

func (p *Plan) homeChat(platform string) string {
	name := strings.ToUpper(platform) + "_HOME_CHANNEL"
	if platform == "email" {
		name = "EMAIL_HOME_ADDRESS"
	}
	return cmp.Or(p.env[name], text(p.old[name]))
}

func (p *Plan) channel(subject, platform, chat, thread string) string {
	target := strings.Trim(platform+":"+chat+":"+thread, ":")
	if chat == "" {
		chat, thread = p.homeChat(platform), p.env[strings.ToUpper(platform)+"_HOME_CHANNEL_THREAD_ID"]
		if platform == "telegram" {
			thread = cmp.Or(p.env["TELEGRAM_CRON_THREAD_ID"], thread)
		}
	}
	ours := table{"type": platform, "token_env": strings.ToUpper(platform) + "_BOT_TOKEN"}
	switch platform {
	case "telegram":
		ours["chat_id"] = chat
		ours.set("thread_id", thread)
	case "discord":
		ours["channel"] = cmp.Or(thread, chat) // a thread is a channel there
	case "slack":
		if ours["channel"] = chat; thread != "" {
			p.note(Differs, subject, "posts to the Slack channel %s, not into its thread", chat)
		}
	case "email":
		from := p.env["EMAIL_ADDRESS"]
		ours = table{"type": platform, "host": p.env["EMAIL_SMTP_HOST"], "from": from, "username": from, "password_env": "EMAIL_PASSWORD", "to": chat}
		ours.set("port", p.env["EMAIL_SMTP_PORT"])
	default:
		p.note(LeftOut, subject, "delivery to %s: there is no such type of channel; add a webhook or command channel and name it in deliver", target)
		return ""
	}
	if chat == "" || chat[0] == '#' && platform != "slack" {
		p.note(LeftOut, subject, "delivery to %s: the chat's id is not known; add a channel with it and name that in deliver", target)
		return ""
	}
	decoded, err := channel.Decode("channels", node(table{platform: ours}), p.getenv)
	if err != nil {
		p.note(LeftOut, subject, "delivery to %s: %s", target, cause(err))
		return ""
	}
	all := p.settings.section("channels")
	name := freeName(slug(target), func(name string) bool { return all[name] != nil && !reflect.DeepEqual(all[name], ours) })
	if all[name] = ours; decoded[platform].Check(p.getenv) != nil {
		p.note(Differs, "channels."+name, "%v", decoded[platform].Check(p.getenv))
	}
	return name
}
