package journal

import "slices"

// MaskTokens masks secrets that are replaced again and again, as OAuth tokens are.
// Only the latest few of a series are kept, or a daemon's list would grow by the hour.
func (j *Journal) MaskTokens(series string, tokens ...string) {
	const kept = 12

	j.mu.Lock()
	defer j.mu.Unlock()

	known := j.tokens[series]
	isNew := func(token string) bool { return token != "" && !slices.Contains(known, token) }
	if !slices.ContainsFunc(tokens, isNew) {
		return
	}

	// A refresh token that comes again moves to the end, and so is never dropped.
	known = slices.DeleteFunc(known, func(token string) bool { return slices.Contains(tokens, token) })
	known = append(known, tokens...)
	if j.tokens == nil {
		j.tokens = map[string][]string{}
	}
	j.tokens[series] = known[max(0, len(known)-kept):]
	j.applyMasks()
}

// applyMasks gives the logs all secrets. The caller holds j.mu.
func (j *Journal) applyMasks() {
	all := slices.Clone(j.secrets)
	for _, tokens := range j.tokens {
		all = append(all, tokens...)
	}
	j.Logs.SetSecrets(all)
}
