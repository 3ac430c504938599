// # A home's settings
//
// [DefaultConfig] reads no file. To work by a home's config.yaml and .env, and so by
// its approvals.deny, get the [Config] from
// [github.com/nightjar-cron/nightjar/cmd/nightjar/settings.Load], as the example of [Open] does.
package scheduler
