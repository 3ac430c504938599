package risk

import (
	"slices"
	"strings"
)

// onlyShowsUsage reports whether a call is any program with one option that asks what it is.
func (c call) onlyShowsUsage() bool {
	if len(c.args) != 1 {
		return false
	}
	if c.args[0] == "-h" {
		return !among(c.name, "shutdown halt poweroff reboot kexec killall5") && !among(c.name, shells)
	}
	return among(c.args[0], "--help --version -? -V")
}

// asksForHelp reports whether a call prints the help of a sub-command in place of running it.
func (c call) asksForHelp() bool {
	if len(c.args) == 0 || slices.Contains(c.args, "--") {
		return false
	}
	before := c.args[:len(c.args)-1]

	// The tools of a family take a request for help among other arguments.
	// Another program might take it for a file or an address, and go ahead.
	if c.family() != "" || strings.HasPrefix(c.name, "git-") {
		if among(c.args[0], "--help -help") {
			return true
		}
		if len(before) > 0 && mayTakeValue(before[len(before)-1]) && !among(before[len(before)-1], "--force --all --yes --hard") {
			return false
		}
	} else if slices.ContainsFunc(before, func(arg string) bool { return strings.HasPrefix(arg, "-") || strings.ContainsAny(arg, "/@") }) {
		return false
	}

	switch c.args[len(c.args)-1] {
	case "-h":
		return !among(c.name, "shutdown halt poweroff reboot chown chgrp")
	case "help":
		return among(c.name, "aws ip")
	case "--help", "-help":
		return true
	}
	return false
}

// mayTakeValue reports whether the argument after arg could be its value.
func mayTakeValue(arg string) bool {
	return strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=")
}

const dryRunOptions = `--dry-run --dryrun -dry-run --dry_run --dry --dry-run=client --dry-run=server --dry-run=true --simulate --no-act
	--noop --what-if --whatif --just-print --pretend --assumeno --preview-only --generate-cli-skeleton --validate-only`

// isDryRun reports whether a call only says what it would do.
func (c call) isDryRun() bool {
	dry := false
	previous := ""
	for _, arg := range c.args {
		switch {
		case arg == "--":
			return dry
		case among(previous, "-s -m -e -o -x --exclude"), isTextOption(previous):
			// It is that option's value.
		case among(arg, dryRunOptions), c.isShortDryRun(arg):
			dry = true
		case arg == "--no-dry-run", strings.HasPrefix(arg, "--dry-run="), arg == "false" && among(previous, dryRunOptions):
			return false
		}
		previous = arg
	}
	return dry
}

// isShortDryRun knows the tools in which one letter asks for a dry run. In most, -n means something else.
func (c call) isShortDryRun(arg string) bool {
	switch c.name {
	case "rsync":
		return isOption(arg, "-n") && !strings.ContainsAny(arg, "efBMT") // these take a value
	case "make", "gmake", "just", "ninja", "rake", "rclone", "restic", "borg":
		return arg == "-n"
	case "apt", "apt-get", "aptitude":
		return arg == "-s"
	}
	return false
}

// harmlessCalls lists, as patterns, the calls whose alarming words are names or local settings.
const harmlessCalls = `
	kubectl oc: =auth can-i
	kubectl oc: =config set-context|use-context
	pip pipx uv poetry npm pnpm yarn bun composer: =cache|store clean|clear|purge|prune|remove|rm
	npm pnpm: =prune
	helm: =repo|dependency|dep add|update|up|build
	gcloud az: =config|account set
	aws: =configure set
	aws: =eks update-kubeconfig
	terraform tofu: =providers lock
	artisan console: =cache:clear|config:clear|route:clear|view:clear
	gh glab: =api ~GET|-XGET|--method=GET !~*POST|*PUT|*PATCH|*DELETE
	redis-cli valkey-cli keydb-cli: =keys|KEYS|ttl|TTL|type|TYPE|get|GET|hget|HGET|hgetall|HGETALL|exists|EXISTS`

func (c call) isHarmless() bool {
	return slices.ContainsFunc(tables().harmless[c.name], func(p pattern) bool { return p.matches(c) })
}
